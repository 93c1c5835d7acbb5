"""A job → its pieces of work, each with the records it takes and the files it writes."""

import os
import posixpath
from collections.abc import Callable
from dataclasses import dataclass, replace

from naon.corpus import files
from naon.corpus.compression import codec_for, format_suffix
from naon.corpus.sources import FORMATS, MARKDOWN, Source, find_sources
from naon.errors import NaonError, UsageError
from naon.jobs.job import Job, Shard

# For Ray, a few large files make about this many pieces. Each piece reads its whole file.
_RAY_PIECES = 32
_RAY_PIECE_BYTES = 64 << 10


@dataclass(frozen=True)
class Piece:
    sources: list[Source]
    records: Shard
    """Which of their records it takes."""
    output: str | None
    """None for standard output."""
    rejects: str | None
    state: str | None = None
    atomic: bool = False
    """Whether even local JSONL must appear whole."""

    @property
    def targets(self) -> list[str]:
        """The files that it writes."""
        return [path for path in (self.output, self.rejects) if path and not files.is_stream(path)]

    @property
    def spool(self) -> str | None:
        """The folder for parts."""
        state = self.state or next((f"{path}.resume" for path in self.targets), None)
        return state and f"{state}.parts"


@dataclass(frozen=True)
class JobPlan:
    everything: list[Source]
    sources: list[Source]
    """This shard's."""
    pieces: list[Piece]
    state: str | None
    """With one output file, that piece's own."""
    folder: str | None = None
    """With `-o DIR/`, where the pieces keep their state."""
    rejects: str | None = None
    """The one file for them, if there is one. Unlike a folder or a stream, it can't be shared."""


def is_parquet(path: str) -> bool:
    return FORMATS.get(format_suffix(path)) == "parquet"


def make_plan(job: Job, warn: Callable[[str], None]) -> JobPlan:
    """It refuses outputs that clash with the inputs or each other, and writes nothing."""
    output = files.local(job.output) if job.output and job.output != "-" else None
    rejects = job.rejects and files.local(job.rejects)
    mirrored = output is not None and _names_folder(output)
    written = [path for path in (output, rejects) if path]
    earlier = output and files.exists(f"{output}/.naon" if mirrored else f"{output}.resume")
    ours = [files.canonical(path) for path in written if earlier]
    everything = find_sources(
        job.inputs, warn, ours, job.reading.format == "markdown", job.reading.pdf
    )
    sources, records = _shard(everything, job.shard)
    whole = Piece(sources, records, output, rejects)
    if output and mirrored:
        folder = posixpath.join(output, ".naon", str(job.shard))
        pieces = _mirrored(job, whole, folder)
        plan = JobPlan(everything, sources, pieces, f"{folder}.resume", folder)
    else:
        _check_single(job, whole)
        state = f"{output}.resume" if output in whole.targets else None
        own = rejects if rejects in whole.targets else None
        plan = JobPlan(everything, sources, [replace(whole, state=state)], state, rejects=own)
    report = files.local(job.report.path) if job.report else None
    _check_clashes(everything, plan.pieces, report)
    if report:
        taken = files.canonical(report) in map(files.canonical, written)
        if report == "-" or taken or _names_folder(report) or files.is_stream(report):
            raise UsageError("--report needs a file of its own, such as report.html")
        if files.exists(report) and not ((job.resume and earlier) or job.overwrite):
            raise NaonError(f"{report} exists; add --overwrite to replace it")
    return plan


def _names_folder(path: str) -> bool:
    return path.endswith(("/", os.sep)) or files.is_folder(path)


def _shard(sources: list[Source], shard: Shard) -> tuple[list[Source], Shard]:
    """A shard's files, and which of their records it takes."""
    if shard.step == 1:
        return sources, shard
    ordered = sorted(sources, key=lambda source: source.name)
    if len(ordered) < shard.step:
        return ordered, shard
    return ordered[shard.first :: shard.step], Shard()


def _check_single(job: Job, piece: Piece) -> None:
    if job.ray:
        raise UsageError("--ray writes parts to a folder; give -o DIR/")
    if piece.rejects == "-" or (piece.rejects and _names_folder(piece.rejects)):
        raise UsageError("--rejects must be a file, unless -o is a folder")
    for path in piece.targets:
        kind = FORMATS.get(format_suffix(path))
        if job.to == "text" and kind not in ("text", None):
            raise UsageError(f"--to text can't write {path}; name it .txt or .md")
        if kind in ("csv", "tsv") or (kind == "parquet" and codec_for(path)):
            raise UsageError(f"can't write {path}; name it .jsonl, .jsonl.gz or .parquet")
    if job.resume and piece.output not in piece.targets:
        raise UsageError("--resume needs -o with a file or a folder")


def _mirrored(job: Job, whole: Piece, states: str) -> list[Piece]:
    """`whole` has folders in place of its files."""
    sources, output, rejects = whole.sources, whole.output, whole.rejects
    first, step = whole.records
    if any(source.size is None for source in sources):
        raise UsageError("a folder mirrors input files, and a pipe is none; give -o FILE")
    for path in filter(None, (output, rejects)):
        if files.exists(path.rstrip("/")) and not files.is_folder(path):
            raise UsageError(f"{path} is a file; with -o DIR/, -o and --rejects are folders")
    pieces: list[Piece] = []
    for number, source in enumerate(sources):
        wanted = -(-_RAY_PIECES // len(sources)) if job.ray else 1
        count = max(1, min(wanted, (source.size or 0) // _RAY_PIECE_BYTES))
        for part in range(count):
            # Without the turn, the first shard would get the odd record of every file.
            share = Shard((first + number) % step + part * step, count * step)
            name = _mirror(source.name, share, job)
            kept, low = (top and posixpath.join(top, name) for top in (output, rejects))
            state = f"{states}/{len(pieces):08}.resume"
            pieces.append(Piece([source], share, kept, low, state, atomic=True))
    return pieces


def _mirror(name: str, share: Shard, job: Job) -> str:
    """An output's name: its input's, with ".jsonl" or ".txt" added where the format differs."""
    stem, packing = posixpath.splitext(name) if codec_for(name) else (name, "")
    lines_only, suffix = job.ray is not None, format_suffix(name)
    markdown = suffix in MARKDOWN or job.reading.format == "markdown"
    kind = "text" if markdown else {**FORMATS, ".pdf": "pdf"}.get(suffix)
    if job.to == "text":
        stem += "" if kind in ("text", None) else ".txt"
    elif is_parquet(name) and not lines_only:
        packing = ""
    elif kind not in ("json", None) or (lines_only and not stem.endswith(".jsonl")):
        stem += ".jsonl"
    stem, suffix = posixpath.splitext(stem)
    return f"{stem}{f'.part-{share}' if share.step > 1 else ''}{suffix}{packing}"


def _check_clashes(sources: list[Source], pieces: list[Piece], report: str | None) -> None:
    inputs = {source.identity for source in sources} - {None}
    if pieces[0].output is None and files.identity(1) in inputs:
        raise UsageError("standard output goes to an input file; write to another")
    seen = set()
    for path in filter(None, [*(path for piece in pieces for path in piece.targets), report]):
        identity = files.identity(path)
        if identity in inputs:
            raise UsageError(f"{path} is an input, so it can't be an output; choose another")
        if identity in seen:
            raise UsageError(f"two outputs would both be {path}; give each a name of its own")
        seen.add(identity)
