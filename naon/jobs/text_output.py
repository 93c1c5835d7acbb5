"""`--to text`: the documents themselves, and no JSON."""

import re

from naon.corpus.lines import BOM, encoded
from naon.jobs.annotating import Outcome

_LINE_END = re.compile(r"\r\n?|\n")


def as_text(outcome: Outcome) -> str:
    """A document that failed is written as it came, if it can be."""
    record, added = outcome.record, outcome.added
    document = added.get("text", added.get("sentences", record.document))
    if record.source is not None and (outcome.error or document == record.document):
        return record.source
    if isinstance(document, list) and all(isinstance(sentence, str) for sentence in document):
        document = "\n".join(document)
    if not isinstance(document, str):
        return ""
    if record.markdown:
        return document
    if record.source is None or not isinstance(record.document, str):
        return document.rstrip("\r\n") + "\n\n"
    return _in_place(document, record.document, record.source)


def text_bytes(outcome: Outcome) -> bytes:
    text = as_text(outcome)
    if outcome.record.source is None:
        return text.encode(errors="backslashreplace")
    # A file's undecodable bytes go back as they came.
    return encoded(text)


def _in_place(new: str, old: str, source: str) -> str:
    """`source` with `new` for `old`. Those two have LF where it has its own line ends."""
    first, last = old.partition("\n")[0], old.rpartition("\n")[2]
    before, after = source[: source.find(first)], source[source.rfind(last) + len(last) :]
    line_end = found[0] if (found := _LINE_END.search(source)) else "\n"
    return before + new.lstrip(BOM).replace("\n", line_end) + after
