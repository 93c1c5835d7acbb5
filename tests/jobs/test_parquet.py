import datetime
import decimal
import json
import math
import os
import sys
from pathlib import Path

import pytest

from outputs import ids, load, visible_files

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

GOOD = ["First, ann baked a pie.", "Second, bob sold a hat.", "Third, eve lost a key."]


@pytest.fixture
def table():
    columns = {
        "id": pa.array([0, 1, 2], pa.int16()),
        "sentences": pa.array([GOOD, GOOD[::-1], None], pa.large_list(pa.large_string())),
        "hash": pa.array([2**64 - 1, 0, None], pa.uint64()),
        "seen": pa.array([1, 2, None], pa.timestamp("ns", "UTC")),
        "meta": pa.array([{"day": datetime.date(2020, 1, 2), "blob": b"\xff"}, None, None]),
        "price": pa.array([decimal.Decimal("1.10"), None, None]),
        "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
        "tags": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int8())),
        "nothing": pa.nulls(3, pa.float32()),
    }
    made = pa.table(columns, metadata={"source": "test"})
    made = made.cast(made.schema.set(0, pa.field("id", pa.int16(), nullable=False)))
    os.mkdir("in")
    pq.write_table(made, "in/a.parquet", row_group_size=2)
    return pq.read_table("in/a.parquet")


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr("naon.jobs.pieces.MAX_PENDING_BYTES", 1)


@pytest.mark.parametrize(("output", "path"), [("o.parquet", "o.parquet"), ("o/", "o/a.parquet")])
def test_parquet_keeps_its_inputs_schema_and_values(naon, table, output, path):
    assert naon(f"order in -o {output}").status == 3
    written = pq.read_table(path)
    assert written.drop_columns("naon").equals(table)
    assert written.schema.metadata == {b"source": b"test"}
    results = written["naon"].to_pylist()
    assert [result["sentences"] for result in results] == [GOOD, GOOD, None]
    assert [result["line"] for result in results] == [None, None, 3]


@pytest.mark.parametrize(("minimum", "low"), [(0, []), (0.5, [1])])
def test_rejects_keep_the_schema_even_when_there_are_none(naon, table, minimum, low):
    naon(f"score in --min-score {minimum} -o out.parquet --rejects low.parquet")
    kept, rejects = pq.read_table("out.parquet"), pq.read_table("low.parquet")
    assert kept.schema == rejects.schema
    assert rejects["id"].to_pylist() == low
    assert kept["id"].to_pylist() == [i for i in range(3) if i not in low]


def test_parquet_values_that_json_lacks_are_spelled_as_text(naon, table):
    first = naon("score in").records[0]
    assert first["hash"] == 2**64 - 1
    assert first["seen"] == "1970-01-01 00:00:00.000000001Z"
    assert first["meta"] == {"day": "2020-01-02", "blob": "/w=="}
    assert first["price"] == "1.10"


def test_nan_in_parquet_stays_nan(naon):
    pq.write_table(pa.table({"text": ["A."], "x": [math.nan]}), "in.parquet")
    assert math.isnan(naon("score in.parquet").records[0]["x"])


def test_a_second_command_merges_into_the_column(naon, table):
    naon("order in -o a.parquet --keep-fields id,sentences")
    naon("score a.parquet -o b.parquet")
    records = load("b.parquet")
    assert list(records[0]) == ["id", "sentences", "naon"]
    assert records[1]["naon"]["order"] == [2, 1, 0]
    assert records[1]["naon"]["score"] < 0.5
    assert records[2]["naon"]["line"] == 3


def test_fields_that_first_appear_in_a_later_part_join_the_schema(naon, small_parts):
    lines = [
        {"id": 1, "sentences": GOOD, "x": None, "n": 1, "meta": {"b": 1}},
        {"id": 2**64 - 1, "sentences": [], "x": ["a"], "n": 1.5, "meta": {"a": "z"}, "late": True},
        {"id": 3, "sentences": ["a", 1]},
    ]
    Path("in.jsonl").write_text("\n".join([*map(json.dumps, lines), "{"]))
    assert naon("order in.jsonl -o out.parquet").status == 3
    records = load("out.parquet")
    assert ids("out.parquet") == [1, 2**64 - 1, 3, None]
    assert [r["meta"] for r in records[:2]] == [{"a": None, "b": 1}, {"a": "z", "b": None}]
    assert [(r["x"], r["n"], r["late"]) for r in records[:2]] == [
        (None, 1, None),
        (["a"], 1.5, True),
    ]
    assert [r["naon"]["raw"] for r in records[2:]] == [json.dumps(lines[2]), "{"]
    assert visible_files(".") == ["in.jsonl", "out.parquet", "out.parquet.resume"]


@pytest.mark.parametrize("parted", [False, True])
@pytest.mark.parametrize(
    "values", [(1, "a"), (1, 10**30), ([-1], [2**63]), ({}, 1), (0.5, 2**60 + 1), (0.5, True)]
)
def test_records_that_fit_no_one_schema_get_a_clear_error(naon, request, values, parted):
    if parted:
        request.getfixturevalue("small_parts")
    Path("in.jsonl").write_text("\n".join(json.dumps({"text": "A.", "odd": v}) for v in values))
    run = naon("order in.jsonl -o out.parquet")
    assert (run.status, run.err.count("\n")) == (1, 1)
    assert "odd" in run.err
    assert "--overwrite and a --keep-fields" in run.err
    assert not os.path.exists("out.parquet")
    assert naon("order in.jsonl -o out.parquet --overwrite --keep-fields text").status == 0


def write(*records, name="in.jsonl"):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


HASH = 2**64 - 616


@pytest.mark.parametrize("parted", [False, True])
@pytest.mark.parametrize(
    ("values", "stored"),
    [
        ([{}, {}], [None, None]),
        ([{}, {"a": 1}], [{"a": None}, {"a": 1}]),
        ([{"a": {}}, None, {"b": 2}], [{"a": None, "b": None}, None, {"a": None, "b": 2}]),
        ([[{}, {}], []], [[None, None], []]),
        ([{"a": [None] * 3, "b": None}, {"a": [], "b": 1}], None),
        ([{"simhash": HASH}, {"simhash": 5}], None),
        ([{"h": 5, "n": -1}, None, {"h": HASH, "n": -2}, {"h": None, "n": 0}], None),
        ([[1], [HASH, 2], []], None),
        ([[{"a": {"h": [3]}}], [{"a": {"h": [HASH]}}]], None),
        ([{"h": HASH, "e": {}}], [{"h": HASH, "e": None}]),
    ],
)
def test_empty_objects_and_hashes_are_held_at_any_depth(naon, request, values, stored, parted):
    if parted:
        request.getfixturevalue("small_parts")
    write(*({"text": "A.", "metadata": value} for value in values))
    assert naon("order in.jsonl -o out.parquet").status == 0
    assert [record["metadata"] for record in load("out.parquet")] == (stored or values)
    assert ("uint64" in str(pq.read_schema("out.parquet"))) == (str(HASH) in str(values))


@pytest.mark.parametrize("command", ["order", "score"])
@pytest.mark.parametrize(
    "odd",
    [
        {"text": "The post was cut \ud83d. Ida made tea."},
        {"text": ["A.", "\udc00"]},
        {"meta": {"tags": ["\ud83d"]}},
        {"meta": {"\ud83d": 1}},
        {"\ud83d": 1},
        {"naon": {"mine": ["\ud83d"]}},
        {"text": 3, "note": "\ud83d"},
    ],
)
def test_a_lone_surrogate_is_one_error_record(naon, command, odd):
    records = [{"id": k, "text": "Ida smiled 🙂."} for k in range(3)]
    records[1] |= odd
    write(*records)
    run = naon(f"{command} in.jsonl -o out.parquet")
    assert (run.status, "first error: in.jsonl:2: " in run.err) == (3, True)
    results = [record["naon"] for record in load("out.parquet")]
    assert ids("out.parquet") == [0, 1, 2]
    assert [result["line"] for result in results] == [None, 2, None]
    assert json.loads(results[1]["raw"]) == records[1]
    assert naon(f"{command} in.jsonl -o skip.parquet --on-error skip").status == 3
    assert ids("skip.parquet") == [0, 2]
    assert "error: in.jsonl:2: " in naon(f"{command} in.jsonl -o x.parquet --on-error stop").err


def test_a_lone_surrogate_that_reaches_no_parquet_file_is_no_error(naon):
    write(*({"id": k, "sentences": s, "x": "\ud83d"} for k, s in enumerate([GOOD, GOOD[::-1]])))
    assert naon("order in.jsonl -o out.parquet --keep-fields id").status == 0
    assert naon("score in.jsonl --min-score 0.5 -o out.jsonl --rejects low.parquet").status == 3
    assert ["error" in record["naon"] for record in load("out.jsonl")] == [False, True]


def test_an_error_that_quotes_a_lone_surrogate_spells_it_out(naon):
    write({"text": "A."}, {"\ud83d": "No field holds a document."})
    assert naon("order in.jsonl -o out.parquet").status == 3
    assert "found: \\ud83d" in load("out.parquet")[1]["naon"]["error"]


def test_parquet_is_read_from_a_pipe(naon, table):
    reader, writer = os.pipe()
    os.write(writer, Path("in/a.parquet").read_bytes())
    os.close(writer)
    with open(reader):
        assert [record["id"] for record in naon(f"score /dev/fd/{reader}").records] == [0, 1, 2]


def test_parquet_cut_short_is_named(naon, table):
    os.truncate("in/a.parquet", 500)
    run = naon("order in")
    assert run.status == 1
    assert "a.parquet is cut short" in run.err


def test_without_the_extra_there_is_a_hint(naon, corpus, monkeypatch):
    corpus()
    for module in ("naon.corpus.parquet", "naon.jobs.parquet_format"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert '".[parquet]"' in naon("order in.jsonl -o out.parquet").err


def test_shards_of_one_parquet_file_cover_its_rows(naon, table):
    for k in range(2):
        naon(f"order in -o out/ --shard {k}/2")
    assert [pq.read_table(f"out/{name}")["id"].to_pylist() for name in visible_files("out")] == [
        [0, 2],
        [1],
    ]
