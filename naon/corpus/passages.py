"""Files → documents in their true order, for training and evaluation."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass

from naon.corpus.choices import DEFAULT_READING, Reading
from naon.corpus.reading import read_records, require_field
from naon.corpus.records import Record
from naon.corpus.sources import find_sources
from naon.errors import DocumentError, NaonError
from naon.text.document import read_content

_ID_FIELDS = ("id", "storyid", "InputStoryid")
# `wiki-507-3` is part of a text, and `wiki-507` may be a whole one.
_PART = re.compile(r"(.+-.+)-\d{1,4}")


@dataclass(frozen=True)
class Passage:
    """Sentences in true order. Ids such as `tale-3` and `tale-4` mark neighbours in one text."""

    id: str
    sentences: list[str]
    paragraphs: tuple[int, ...] = ()
    """The index of each paragraph's first sentence, if the passage is a whole document."""

    @property
    def text_name(self) -> str:
        """The same for all the passages of one text. One without an id is a text of its own."""
        part = _PART.fullmatch(self.id)
        return part[1] if part else self.id or self.sentences[0]


def read_documents(
    path: str, reading: Reading = DEFAULT_READING
) -> Iterator[tuple[str, list[str]]]:
    """Each record's id and sentences."""
    return ((passage.id, passage.sentences) for passage in read_passages(path, reading))


def read_passages(path: str, reading: Reading = DEFAULT_READING) -> Iterator[Passage]:
    return (passage for _, passage in passage_records(path, reading))


def passage_records(path: str, reading: Reading) -> Iterator[tuple[Record, Passage]]:
    """A record without an id gets "". A bad record is a `NaonError`."""
    for source in find_sources(
        [str(path)], logging.getLogger("naon").warning, markdown=reading.format == "markdown"
    ):
        for record in require_field(read_records(source, reading), reading.field):
            try:
                if record.error:
                    raise DocumentError(record.error)
                found = read_content(record.document, None, reading.unit, markdown=record.markdown)
            except DocumentError as error:
                raise NaonError(f"{record.file}:{record.line}: {error}") from None
            ids = (record.fields[name] for name in _ID_FIELDS if name in record.fields)
            paragraphs = _paragraphs(record.fields.get("paragraphs"), len(found.sentences))
            yield record, Passage(str(next(ids, "")), found.sentences, paragraphs)


def _paragraphs(starts: object, sentences: int) -> tuple[int, ...]:
    """A field of this name may also hold a count or text, which says nothing of the starts."""
    if not isinstance(starts, list) or not all(type(start) is int for start in starts):
        return ()
    return tuple(sorted({0, *(start for start in starts if 0 < start < sentences)}))
