"""Small files that unpack to much."""

import io
import lzma
import tracemalloc
import zlib

import pytest

from naon.corpus.choices import Reading
from naon.corpus.compression import zstd
from naon.corpus.reading import read_records
from naon.corpus.records import MIB
from naon.corpus.sources import Source

LINE = b'{"text": "Ann ran."}\n'
TOO_BIG = "over the limit of 1 MiB a record; --max-record-mib raises it"


@pytest.fixture
def pa():
    return pytest.importorskip("pyarrow")


def parquet(table, **options):
    file = io.BytesIO()
    pytest.importorskip("pyarrow.parquet").write_table(table, file, **options)
    return file.getvalue()


def with_window(log):
    packer = zstd.ZstdCompressor()
    frame = bytearray(packer.compress(LINE) + packer.flush())
    # The window descriptor of RFC 8878, section 3.1.1.1.2.
    frame[5] = (log - 10) << 3
    return bytes(frame)


def test_a_zstd_window_over_the_limit_is_refused_with_the_way_round(attempt, found):
    assert found(with_window(27), "a.zst") == ["Ann ran."]
    records, stop = attempt(with_window(28), "a.zst")
    assert not records
    assert "limit of 128 MiB; unpack it with `zstd -dc --long=31`" in stop


def test_an_xz_dictionary_over_the_limit_is_refused(attempt):
    packed = bytearray(lzma.compress(LINE, preset=0))
    # In the first block's header: the code for 1 GiB, then the header's checksum.
    packed[16] = 36
    packed[20:24] = zlib.crc32(packed[12:20]).to_bytes(4, "little")
    assert "limit of 128 MiB; unpack it with `xz -dc`" in attempt(bytes(packed), "a.xz")[1]


@pytest.mark.parametrize("store_schema", [False, True])
def test_rows_that_share_a_large_value_are_not_all_unpacked_at_once(pa, tmp_path, store_schema):
    shared = pa.DictionaryArray.from_arrays([0] + [1] * 64, ["", "x" * MIB])
    data = parquet(pa.table({"text": ["Ann ran."] * 65, "page": shared}), store_schema=store_schema)
    (tmp_path / "a").write_bytes(data)
    records = read_records(Source(str(tmp_path / "a"), "a", len(data)), Reading())
    sizes = [len(record.row[0]) for record in records]
    assert len(sizes) == 65
    assert max(sizes) <= 5


@pytest.mark.parametrize("group_rows", [1, 3])
@pytest.mark.parametrize("item", [0.5, True, None, "ab", {"a": 1}])
def test_a_huge_parquet_row_is_a_short_error_and_never_python_objects(
    pa, attempt, group_rows, item
):
    count = 2 * MIB
    lists = pa.ListArray.from_arrays([0, 0, count, count], pa.repeat(item, count))
    data = parquet(pa.table({"text": ["A.", "B.", "C."], "v": lists}), row_group_size=group_rows)
    tracemalloc.start()
    try:
        records, _ = attempt(data, "a.parquet", max_record_mib=1)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert [(r.line, r.error or r.document) for r in records] == [
        (1, "A."),
        (2, TOO_BIG),
        (3, "C."),
    ]
    assert records[1].size < 300
    assert records[1].row is None
    assert peak < 4 * MIB


def test_a_row_group_far_over_the_limit_is_not_unpacked(pa, attempt):
    lists = pa.ListArray.from_arrays([0, 0, 5 * MIB], pa.repeat(True, 5 * MIB))
    data = parquet(pa.table({"text": ["A.", "B."], "v": lists}))
    assert "a.parquet:1: the next 2 rows" in attempt(data, "a.parquet", max_record_mib=1)[1]


@pytest.fixture
def reads(monkeypatch):
    """The rows and bytes of each batch that Arrow unpacks."""
    file_type = pytest.importorskip("pyarrow.parquet").ParquetFile
    real, seen = file_type.iter_batches, []

    def watched(*arguments, **options):
        for batch in real(*arguments, **options):
            seen.append((len(batch), batch.nbytes))
            yield batch

    monkeypatch.setattr(file_type, "iter_batches", watched)
    return seen


def test_small_rows_are_read_many_at_a_time(pa, found, reads):
    texts = [f"Ann ran {k} miles." for k in range(5000)]
    assert found(parquet(pa.table({"text": texts}), row_group_size=3000), "a.parquet") == texts
    assert len(reads) < 50


def test_small_rows_are_no_licence_to_unpack_many_large_ones(pa, attempt, reads, monkeypatch):
    monkeypatch.setattr("naon.corpus.parquet._WORST_READ_BYTES", 8 * MIB)
    shared = pa.DictionaryArray.from_arrays([0] * 600 + [1] * 40 + [0] * 9, ["", "x" * MIB])
    table = pa.table({"text": ["Ann ran."] * 649, "page": shared})
    records, _ = attempt(parquet(table, store_schema=False), "a.parquet", max_record_mib=1)
    assert [record.error for record in records] == [None] * 600 + [TOO_BIG] * 40 + [None] * 9
    assert max(size for _, size in reads) <= 8 * MIB
