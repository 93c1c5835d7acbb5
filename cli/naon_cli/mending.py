"""`naon repair` for a writer's own files: --check, --diff and --in-place."""

import difflib
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from typer import Exit

from naon.corpus import files
from naon.corpus.compression import codec_for, format_suffix
from naon.corpus.records import BOM, decoded, encoded
from naon.corpus.sources import FORMATS, find_sources
from naon.errors import NaonError, UsageError
from naon.jobs.annotating import Outcome
from naon.jobs.formats import as_text
from naon.jobs.job import Job
from naon.results import Move
from naon.text.document import Document
from naon.text.splitting import LINE_END
from naon_cli.running import SOME_ERRORS, run
from naon_cli.terminal import printable, say

WOULD_MOVE = 4
_QUOTED = 60
_INSTALLED = {"node_modules", "site-packages"}
_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")


def mend(job: Job, check: bool, diff: bool, in_place: bool) -> None:
    if check and in_place:
        raise UsageError("--check changes nothing; give it or --in-place, not both")
    if job.output or job.to or job.resume or job.ray or job.shard.step > 1:
        raise UsageError(
            "--check, --diff and --in-place take no -o, --to, --resume, --ray or --shard"
        )
    paths = {files.canonical(path): path for path in _paths(job)}
    if not paths:
        raise NaonError(f"{job.inputs[0]} holds no Markdown of its own; name the files themselves")
    for path in paths.values() if diff or in_place else ():
        data = codec_for(path) or FORMATS.get(format_suffix(path), "text") != "text"
        if data or files.is_stream(path) or files.is_remote(path):
            raise UsageError(f"--diff and --in-place need local text files; for {path}, use -o")
    writer, status = _Writer(job, diff, in_place), 0
    try:
        run(replace(job, inputs=list(paths.values())), writer.take)
    except Exit as stop:
        if (status := stop.exit_code) != SOME_ERRORS:
            raise
    finally:
        writer.finish()
    if writer.failures:
        raise NaonError("; ".join(writer.failures))
    raise Exit(WOULD_MOVE if check and writer.moves else status)


def _paths(job: Job) -> Iterator[str]:
    """A folder means the Markdown in it, but not that of the packages installed there."""
    for given in job.inputs:
        folder = not files.is_stream(given) and files.is_folder(given)
        for source in find_sources([given], say, markdown=job.reading.format in (None, "markdown")):
            if not (folder and (codec_for(source.path) or _INSTALLED & {*source.name.split("/")})):
                yield source.path


@dataclass
class _Writer:
    job: Job
    diff: bool
    in_place: bool
    moves: int = 0
    failures: list[str] = field(default_factory=list)
    path: str = ""
    versions: list[tuple[str, str]] = field(default_factory=list)
    """Each document of the file at `path`, before and after."""

    def take(self, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            record = outcome.record
            if record.file != self.path:
                self.finish()
                self.path = record.file
            if self.diff or self.in_place:
                self.versions.append((record.source or "", as_text(outcome)))
            if outcome.error is not None:
                say(f"{record.file}:{record.line}: error: {outcome.error}")
                continue
            moves, doubtful = outcome.result.moves, outcome.added.get("suggestions", ())
            if moves or doubtful:
                document = self.job.task.document(record.document, None, 0, record.markdown)
                for move in moves:
                    (say if self.diff else _print)(_described(outcome, document, move, "belongs"))
                for move in doubtful:
                    say(_described(outcome, document, move, "may belong"))
            self.moves += len(moves)

    def finish(self) -> None:
        """Deal with the file that was read last."""
        old, new = ("".join(pair[side] for pair in self.versions) for side in (0, 1))
        self.versions = []
        if old == new:
            return
        path = Path(files.local(self.path)).resolve()
        try:
            before = path.read_bytes()
            after = _encoded_as(before, old, new)
            if self.diff:
                _print_diff(os.path.relpath(path).replace(os.sep, "/"), before, after)
            if self.in_place:
                _rewrite(path, after)
        except BrokenPipeError:
            raise
        except (OSError, NaonError) as error:
            reason = getattr(error, "strerror", None) or error
            self.failures.append(f"{self.path} is left as it is: {reason}")


def _described(outcome: Outcome, document: Document[None], move: Move, verb: str) -> str:
    record, first, to = outcome.record, move["from"], move["to"]
    block = range(first, first + move.get("length", 1))

    def line(index: int) -> int:
        if record.source is None or document.text is None:
            return record.line
        return record.line + len(LINE_END.findall(document.text, 0, document.spans[index][0]))

    def quoted(start: int, end: int) -> str:
        words = " ".join(" ".join(document.sentences[start:end]).split())
        return f'"{words[:_QUOTED]}{"…" * (len(words) > _QUOTED)}"'

    others = [index for index in outcome.result.order if index not in block]
    down = to == len(others) or to > first
    beside = others[to - down]
    return (
        f"{record.file}:{line(first)}: {quoted(first, block.stop)} {verb} "
        f"{'after' if down else 'before'} {quoted(beside, beside + 1)} on line {line(beside)} "
        f"(confidence {move['confidence']:.2f})"
    )


def _print(line: str) -> None:
    # The progress bar may be on this line.
    print("\r\x1b[K" * sys.stdout.isatty() + printable(line), flush=True)


def _encoded_as(data: bytes, old: str, new: str) -> bytes:
    """`new` in the encoding in which `old` is `data`."""
    if encoded(old) == data:
        return encoded(new)
    for encoding in _WIDE:
        if (BOM + old).encode(encoding, "replace") == data:
            return (BOM + new).encode(encoding)
    raise NaonError("it isn't all text that could be read, or it has changed since")


def _print_diff(name: str, before: bytes, after: bytes) -> None:
    # As git quotes a name, and ends one that has a space.
    escaped = b"".join(
        b"\\%03o" % c if c < 32 or c in b'"\\' else b"%c" % c for c in os.fsencode(name)
    )
    form = b'"%s/%s"' if b"\\" in escaped else b"%s/%s" + b"\t" * (" " in name)
    old, new = (io.BytesIO(data).readlines() for data in (before, after))
    source, target = (form % (side, escaped) for side in (b"a", b"b"))
    for line in difflib.diff_bytes(difflib.unified_diff, old, new, source, target):
        if sys.stdout.isatty():
            _print(decoded(line).rstrip("\r\n").expandtabs())
        else:
            unended = b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n"
            sys.stdout.buffer.write(line + unended)
    sys.stdout.buffer.flush()


def _rewrite(path: Path, data: bytes) -> None:
    """A crash leaves the old file or the new one, and no one else can read the new one early."""
    with tempfile.TemporaryDirectory(prefix=".naon-", dir=path.parent) as folder:
        with (partial := Path(folder, path.name)).open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        # Only root may give a file away, and Windows has no such owners.
        with suppress(PermissionError, AttributeError):
            os.chown(partial, path.stat().st_uid, path.stat().st_gid)
        shutil.copymode(path, partial)
        partial.replace(path)
