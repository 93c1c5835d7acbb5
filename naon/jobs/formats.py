"""Outcomes → JSON Lines, or with `--to text` the documents themselves."""

import re
import shutil
from collections import deque
from collections.abc import Iterator
from itertools import chain, repeat
from typing import BinaryIO

from naon.corpus import files
from naon.corpus.compression import codec_for, decompressed
from naon.corpus.records import BOM, EOS, LENIENT, MIB, DamagedFile, Record, dumps, encoded
from naon.jobs.annotating import Outcome
from naon.jobs.job import Job
from naon.text.splitting import LINE_END

_BETWEEN = re.compile(r"[\s,:]*")


class Format:
    """An output whose parts join end to end."""

    def __init__(self, path: str, job: Job) -> None:
        self.path, self._codec = path, codec_for(path)
        self._key, self._keep, self._as_text = job.output_field, job.keep_fields, job.to == "text"

    def storable(self, outcome: Outcome) -> Outcome:
        """The outcome, or an error if this format can't hold it."""
        return outcome

    def encode(self, outcomes: list[Outcome]) -> bytes:
        """One part of the output."""
        data = b"".join(map(_text_bytes if self._as_text else self._line, outcomes))
        return self._codec.compress(data) if self._codec else data

    def _line(self, outcome: Outcome) -> bytes:
        """The result is spliced into the record's text, so all else keeps its spelling."""
        record, value = outcome.record, dumps(outcome.added)
        if self._keep is None and self._key not in record.fields:
            members = [record.raw[1:-1]] if record.fields else []
        else:
            members, earlier = [], "{}"
            for name, member, text in _members(record.raw.decode()):
                if name == self._key:
                    earlier = text
                elif self._keep is None or name in self._keep:
                    members.append(member)
            gone = {*outcome.added, *outcome.outdated}
            stay = [member for name, member, _ in _members(earlier) if name not in gone]
            value = b"{%b}" % b",".join([*stay, value[1:-1]] if outcome.added else stay)
        return b"{%b}\n" % b",".join([*members, b"%b:%b" % (dumps(self._key), value)])

    def join(self, parts: list[str], file: BinaryIO) -> None:
        """Write the whole output, from the files that hold its parts."""
        for part in parts:
            with files.open_bytes(part) as source:
                shutil.copyfileobj(source, file)

    def breaks_off(self, file: BinaryIO) -> bool:
        """Whether the file plainly ends where no writer would end it."""
        if not self._codec:
            file.seek(-1, 2)
            return not self._as_text and file.read() != b"\n"
        try:
            deque(decompressed(iter(lambda: file.read(MIB), b""), self.path), 0)
        except DamagedFile:
            return True
        return False


def _members(text: str) -> Iterator[tuple[str, bytes, str]]:
    """For each member of a valid object: its name, its whole text, and its value's text."""

    def past_punctuation(at: int) -> int:
        return _BETWEEN.match(text, at).end()  # type: ignore[union-attr]

    start = past_punctuation(1)
    while text[start] != "}":
        name, end = LENIENT.raw_decode(text, start)
        middle = past_punctuation(end)
        _, end = LENIENT.raw_decode(text, middle)
        yield name, text[start:end].encode(), text[middle:end]
        start = past_punctuation(end)


def as_text(outcome: Outcome) -> str:
    """A document that failed is written as it came."""
    record, added = outcome.record, outcome.added
    document = added.get("text", added.get("sentences", record.document))
    if record.source is not None and (outcome.error or document == record.document):
        return record.source
    if record.markdown and not outcome.error:
        return document
    if record.source is not None and isinstance(record.document, list):
        gap = f" {EOS} " if EOS in record.source else "\t"
        return _in_place(gap.join(document), record.document, record.source)
    if record.source is not None:
        return _in_place(document, record.document.split("\n"), record.source)
    if isinstance(document, list) and all(isinstance(sentence, str) for sentence in document):
        document = "\n".join(document)
    if isinstance(document, str):
        return document.rstrip("\r\n") + "\n\n"
    return (record.raw.decode() if record.unparsed is None else record.unparsed) + "\n"


def _text_bytes(outcome: Outcome) -> bytes:
    text = as_text(outcome)
    if outcome.follows:
        text = _gap_after(outcome.follows) + text.removeprefix(BOM)
    if outcome.record.source is None:
        return text.encode(errors="backslashreplace")
    # A file's undecodable bytes go back as they came.
    return encoded(text)


def _gap_after(last: Record) -> str:
    """The line ends that a file's last record lacks, for another file's text to follow it."""
    if last.source is None:
        return ""
    found = LINE_END.search(last.source)
    ends = LINE_END.findall(last.source, len(last.source.rstrip()))
    return (found[0] if found else "\n") * ((1 if last.kind == "line" else 2) - len(ends))


def _in_place(new: str, old: list[str], source: str) -> str:
    """`source` with `new` in place of its lines or sentences, `old`, and with its line ends."""
    first, last = old[0] if old else "", old[-1] if old else ""
    start, end = source.find(first), source.rfind(last) + len(last)
    ends = LINE_END.findall(source, start) or ["\n"]
    own = chain(ends, repeat(ends[-1]))
    return source[:start] + re.sub("\n", lambda _: next(own), new) + source[end:]
