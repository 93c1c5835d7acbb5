"""Whatever is done to a valid file, none of its records goes missing in silence."""

import csv
import gzip
import io
import json
import random
import re

import pytest

TEXTS = [
    f'Mark{n}x ran, "fast". Then\nhe sat.' if n % 3 == 1 else f"Mark{n}x ran." for n in range(7)
]
ROWS = [{"id": n, "text": text} for n, text in enumerate(TEXTS)]
FLAT = [text.replace("\n", " ") for text in TEXTS]
INSERTS = [*(bytes([c]) for c in b'"""{}[],;\\\t\r\n \0\xff'), b"\xef\xbb\xbf", b"x" * 400]
LIMIT = 300 / 2**20


def table(delimiter, quoting=csv.QUOTE_MINIMAL):
    out = io.StringIO()
    writer = csv.DictWriter(out, ["id", "text"], delimiter=delimiter, quoting=quoting)
    writer.writeheader()
    writer.writerows(ROWS)
    return out.getvalue()


FILES = {
    "lines.jsonl": "".join(json.dumps(row) + "\n" for row in ROWS),
    "array.json": json.dumps(ROWS),
    "pretty-array.json": json.dumps(ROWS, indent=2),
    "pretty.json": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "joined.json": "".join(map(json.dumps, ROWS)),
    "commas.csv": table(","),
    "quoted.csv": table(";", csv.QUOTE_ALL),
    "tabs.tsv": table("\t"),
    "paragraphs.txt": "\n\n".join(TEXTS),
    "eos.txt": "".join(f"{text} <eos> The end.\n" for text in FLAT),
    "sentences.tsv": "".join(f"{text}\tThe end.\n" for text in FLAT),
}


def damaged(data, rng, inserts=INSERTS):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        data = data[:at] + rng.choice([b"", *inserts]) + data[at + rng.choice([0, 0, 1, 1, 3]) :]
    return data[: rng.randrange(len(data))] if rng.random() < 0.1 else data


@pytest.mark.parametrize("name", FILES)
def test_each_record_comes_out_or_the_line_is_named(attempt, caplog, name):
    rng = random.Random(name)
    for _ in range(200):
        data = damaged(FILES[name].encode(), rng)
        caplog.clear()
        records, stop = attempt(data, name, max_record_mib=rng.choice([16, LIMIT]))
        if stop:
            assert re.search(rf"{name}:\d+: ", stop), data
            continue
        given = b" ".join(record.raw + (record.unparsed or "").encode() for record in records)
        # These keep only a record's start, or none of it, and say where it is.
        cut = [r.line for r in records if "over the limit" in str(r.error)]
        titled = re.search(r"above the header, up to line (\d+)", caplog.text)
        lines = data.splitlines()
        # With many edits, two records may become one line's error, but never the rest of the file.
        assert all(str(record.unparsed).count("Mark") <= 3 for record in records), data
        starts = [record.line for record in records]
        assert starts == sorted(starts), data
        for number, line in enumerate(lines, 1):
            owner = max((start for start in starts if start <= number), default=0)
            excused = owner in cut or (titled and number <= int(titled[1]))
            # An edit may join a row to the header, or make the first row look like one.
            headed = b"id" in data[:20] or not any(record.key for record in records)
            excused = excused or (name.endswith("sv") and not owner and headed)
            for mark in re.findall(rb"Mark\dx", line):
                assert mark in given or excused, data


@pytest.mark.parametrize("name", [name for name in FILES if name.endswith((".jsonl", "sv"))])
def test_a_wrong_byte_in_one_record_leaves_the_others_as_they_were(attempt, name):
    clean = FILES[name].encode()
    expected = [record.raw for record in attempt(clean, name)[0]]
    assert len(expected) == len(ROWS)
    start = clean.index(b"Mark3x")
    for at in range(start, start + len("Mark3x ran.") + 1):
        for insert in INSERTS:
            data = clean[:at] + insert + clean[at:]
            given = [record.raw for record in attempt(data, name)[0]]
            assert (given[:3], given[-3:]) == (expected[:3], expected[4:]), data


def test_a_damaged_gzip_file_is_whole_or_stops(attempt):
    rng, packed = random.Random(0), gzip.compress(FILES["lines.jsonl"].encode(), mtime=0)
    for _ in range(200):
        records, stop = attempt(packed[:2] + damaged(packed[2:], rng), "a.jsonl.gz")
        assert stop or [record.fields for record in records] == ROWS


def test_a_damaged_parquet_file_gives_every_row_or_stops(attempt):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    rng, file = random.Random(0), io.BytesIO()
    pq.write_table(pa.Table.from_pylist(ROWS), file, row_group_size=3, compression="none")
    for _ in range(300):
        data = bytearray(file.getvalue())
        data[rng.randrange(len(data))] = rng.choice([0, 1, 2, rng.randrange(256)])
        records, stop = attempt(bytes(data), "a.parquet")
        assert stop or [record.line for record in records] == list(range(1, len(ROWS) + 1))
