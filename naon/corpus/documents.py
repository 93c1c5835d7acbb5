"""Files → documents in their true order, for training and evaluation."""

import logging
from collections.abc import Iterator

from naon.corpus.choices import DEFAULT_READING, Reading
from naon.corpus.reading import read_records, require_field
from naon.corpus.sources import find_sources
from naon.errors import DocumentError, NaonError
from naon.runtime.documents import to_sentences

_ID_FIELDS = ("id", "storyid", "InputStoryid")


def read_documents(
    path: str, reading: Reading = DEFAULT_READING
) -> Iterator[tuple[str, list[str]]]:
    """Each record's id ("" if it has none) and sentences. A bad record is a `NaonError`."""
    for source in find_sources([str(path)], logging.getLogger("naon").warning):
        for record in require_field(read_records(source, reading), reading.field):
            try:
                if record.error:
                    raise DocumentError(record.error)
                sentences = to_sentences(record.document, reading.unit).sentences
            except DocumentError as error:
                raise NaonError(f"{record.file}:{record.line}: {error}") from None
            ids = (record.fields[name] for name in _ID_FIELDS if name in record.fields)
            yield str(next(ids, "")), sentences
