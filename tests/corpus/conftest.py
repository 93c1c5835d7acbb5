import pytest

from naon.corpus.choices import Reading
from naon.corpus.reading import read_records
from naon.corpus.records import DamagedFile
from naon.corpus.sources import Source


@pytest.fixture
def attempt(tmp_path):
    """Reads a file of these bytes. Gives its records, and the message that stopped it or None."""

    def attempt(data, name, **options):
        data = data.encode() if isinstance(data, str) else data
        (tmp_path / name).write_bytes(data)
        records = []
        try:
            records.extend(
                read_records(Source(str(tmp_path / name), name, len(data)), Reading(**options))
            )
        except DamagedFile as damage:
            return records, str(damage)
        return records, None

    return attempt


@pytest.fixture
def found(attempt):
    """Each record's error or else its document, for a file that must be read to its end."""

    def found(data, name, **options):
        records, stop = attempt(data, name, **options)
        assert stop is None
        return [record.error or record.document for record in records]

    return found
