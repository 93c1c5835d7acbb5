"""`--to text`: the documents themselves, and no JSON."""

import re
from itertools import chain, repeat

from naon.corpus.records import BOM, EOS, Record, encoded
from naon.jobs.annotating import Outcome

_LINE_END = re.compile(r"\r\n?|\n")


class Placed(Record):
    """A record with what its output adds: a gap before it, or other rows that it keeps alive."""

    gap: str | None = None
    pinned = 0

    @property
    def size(self) -> int:
        return super().size + self.pinned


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


def text_bytes(outcome: Outcome) -> bytes:
    text, gap = as_text(outcome), getattr(outcome.record, "gap", None)
    if gap is not None:
        text = gap + text.removeprefix(BOM)
    if outcome.record.source is None:
        return text.encode(errors="backslashreplace")
    # A file's undecodable bytes go back as they came.
    return encoded(text)


def gap_after(last: Record) -> str:
    """The line ends that a file's last record lacks, for another file's text to follow it."""
    if last.source is None:
        return ""
    found = _LINE_END.search(last.source)
    ends = _LINE_END.findall(last.source, len(last.source.rstrip()))
    return (found[0] if found else "\n") * ((1 if last.kind == "line" else 2) - len(ends))


def _in_place(new: str, old: list[str], source: str) -> str:
    """`source` with `new` in place of its lines or sentences, `old`, and with its line ends."""
    first, last = old[0] if old else "", old[-1] if old else ""
    start, end = source.find(first), source.rfind(last) + len(last)
    ends = _LINE_END.findall(source, start) or ["\n"]
    own = chain(ends, repeat(ends[-1]))
    return source[:start] + re.sub("\n", lambda _: next(own), new) + source[end:]
