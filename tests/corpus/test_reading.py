import bz2
import codecs
import csv
import gzip
import io
import json
import lzma
import tracemalloc
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from naon.corpus.choices import Reading
from naon.corpus.compression import zstd
from naon.corpus.passages import read_documents
from naon.corpus.reading import read_records, require_field
from naon.corpus.records import DamagedFile
from naon.corpus.sources import find_sources
from naon.errors import NaonError

RECORDS = [
    {"id": "a", "sentences": ['She said "no [".', "Café\u2028}, \\"]},
    {"id": "b", "text": "One,\ttwo; three.\nFour 🙂."},
    {"id": "c", "sentences": [], "more": [{"x": [1]}, {}]},
]
LINES = [json.dumps(record, ensure_ascii=False).encode() for record in RECORDS]
CLEAN = b"\n".join(LINES) + b"\n"
BOM = codecs.BOM_UTF8
PACKERS = {"gz": gzip.compress, "zst": zstd.compress, "xz": lzma.compress, "bz2": bz2.compress}
GOOD = b'{"text": "Fine."}'


@pytest.fixture(params=[1 << 16, 7], ids=["whole", "trickled"])
def read(request, tmp_path, monkeypatch):
    """Trickled, every token of the input is at some point split between two reads."""
    monkeypatch.setattr("naon.corpus.reading.CHUNK", request.param)

    def read(data, name="in.jsonl", **options):
        (tmp_path / name).write_bytes(data)
        return list(stream(tmp_path / name, **options))

    return read


def stream(path, **options):
    (source,) = find_sources([str(path)], print)
    return read_records(source, Reading(**options))


def documents(records):
    return [record.error or record.document for record in records]


SPELLINGS = {
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "carriage returns alone": CLEAN.replace(b"\n", b"\r"),
    "no final newline": CLEAN[:-1],
    "blank lines": b"\n \n" + CLEAN.replace(b"\n", b"\n\t\r\n\n"),
    "boms": b"".join(BOM + line + b"\n" for line in LINES),
    "joined without newlines": BOM + BOM.join(LINES),
    "trailing commas": b",\n".join(LINES),
    "utf-16-le": codecs.BOM_UTF16_LE + CLEAN.decode().encode("utf-16-le"),
    "utf-16-be": codecs.BOM_UTF16_BE + CLEAN.decode().encode("utf-16-be"),
    "utf-16 joined": b"".join((line.decode() + "\r\n").encode("utf-16") for line in LINES),
    "utf-32": CLEAN.decode().encode("utf-32"),
    "array": json.dumps(RECORDS).encode(),
    "pretty array": BOM + json.dumps(RECORDS, indent=2).replace("\n", "\r\n").encode(),
    "array of lines": b"[\n" + b",\n".join(LINES) + b"\n]\n",
    "arrays joined": (json.dumps(RECORDS[:1]) + "\n" + json.dumps(RECORDS[1:], indent=1)).encode(),
    "pretty": "\n".join(json.dumps(record, indent="\t") for record in RECORDS).encode(),
    "pretty joined": "".join(json.dumps(record, indent=2) for record in RECORDS).encode(),
    "pretty after a line": LINES[0]
    + "".join(f"\n{json.dumps(record, indent=2)}" for record in RECORDS[1:]).encode(),
    "hanging indent": CLEAN.replace(b', "', b',\n "'),
    **{kind: pack(CLEAN) for kind, pack in PACKERS.items()},
    **{f"{k} members": p(CLEAN[:30]) + p(b"") + p(CLEAN[30:]) for k, p in PACKERS.items()},
    "padded": lzma.compress(CLEAN[:9]) + bytes(12) + lzma.compress(CLEAN[9:]) + bytes(4),
    "packed utf-16": gzip.compress(CLEAN.decode().encode("utf-16")),
}


@pytest.mark.parametrize("name", ["in.jsonl", "in.txt", "in"])
@pytest.mark.parametrize("data", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_of_json_reads_as_the_clean_file(read, data, name):
    records = read(data, name)
    assert [json.loads(record.raw) for record in records] == RECORDS
    assert documents(records) == [RECORDS[0]["sentences"], RECORDS[1]["text"], []]
    assert not any(b"\n" in record.raw or b"\r" in record.raw for record in records)


def test_a_bare_list_is_a_document_and_a_list_of_lists_is_several(read):
    assert [r.raw for r in read(b'["a", "b"]\n[]')] == [
        b'{"sentences":["a", "b"]}',
        b'{"sentences":[]}',
    ]
    assert documents(read(b'[["a", "b"], ["c"]]')) == [["a", "b"], ["c"]]
    assert read(b"[]\n", "in.json") == read(b"") == []


BROKEN = {
    b'{"id": 9, "text": "cut': "not valid JSON: unterminated string at column 19",
    b'{"id": 9, "sentences": ["a",': "not valid JSON",
    b"{": "not valid JSON",
    b'{"text": "a"} and more': "not valid JSON: extra data at column 15",
    b'{"text": "a"]{"text": "b"}': "not valid JSON",
    b"not json": "not valid JSON",
    b"42": "a record is a JSON object or a list of strings",
    b'{"text": "caf\xe9"}': "not valid UTF-8 at byte 14",
    b"[" * 5000: "nested more than 200 levels deep",
    b'{"text": "a", "x": ' + b"[" * 300 + b"]" * 300 + b"}": "nested more than 200 levels deep",
}


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("line", BROKEN, ids=range(len(BROKEN)))
def test_a_broken_line_is_one_error_in_place_that_keeps_its_text(read, line, place):
    lines = [GOOD, GOOD]
    lines.insert(place, line)
    records = read(b"\n".join(lines) + b"\n")
    assert [record.line for record in records] == [1, 2, 3]
    broken = records.pop(place)
    assert broken.error.startswith(BROKEN[line])
    assert broken.unparsed == line.decode(errors="backslashreplace")
    assert documents(records) == ["Fine.", "Fine."]


def test_a_broken_pretty_record_spares_its_neighbours(read):
    pretty = b'{\n  "text": "Fine."\n}\n'
    records = read(pretty + b'{\n  "text": "cut,\n  "x": [\n' + pretty)
    assert [(r.line, r.document) for r in records] == [(1, "Fine."), (4, None), (7, "Fine.")]


def test_elements_of_an_array_that_are_no_records_are_errors_in_place(read):
    records = read(b'[\n {"text": "a"},\n null,\n "b, ]",\n 1234,\n {"text": "d"}]')
    assert [r.document for r in records] == ["a", None, None, None, "d"]


def test_an_array_that_never_ends_is_a_damaged_file(read):
    with pytest.raises(DamagedFile, match=r"in\.jsonl:3: .*the array never ends"):
        read(b'[\n {"text": "a"},\n')


def test_undecodable_utf16_spoils_only_its_record(read):
    data = '{"text": "a\ud800"}\n{"text": "b"}\n'.encode("utf-16", "surrogatepass")
    assert [record.document for record in read(data)] == [None, "b"]


@pytest.mark.parametrize(
    ("fields", "field", "expected"),
    [
        ({"text": "t", "sentences": ["s"]}, None, ["s"]),
        ({"text": "t", "sentences": None}, None, "t"),
        ({"Sentences": ["s"]}, None, ["s"]),
        ({"TEXT": "t"}, None, "t"),
        ({"text": "t", "body": "b"}, "body", "b"),
        ({"a": {"b": [{"c": "deep"}]}}, "a.b.0.c", "deep"),
        ({"a.b": "flat", "a": {"b": "deep"}}, "a.b", "flat"),
        (
            {"Text": "a", "TEXT": "bb"},
            None,
            'no "sentences" or "text" field (found: Text, TEXT); use --field TEXT',
        ),
        ({"id": 1, "a": {"b": "x"}}, "c", 'no "c" field (found: id, a); use --field a.b'),
    ],
)
def test_the_document_is_found_by_name(read, fields, field, expected):
    assert documents(read(json.dumps(fields).encode(), field=field)) == [expected]


@pytest.mark.parametrize("delimiter", ",\t;|")
@pytest.mark.parametrize("name", ["in.csv", "in.tsv", "in"])
def test_a_table_reads_with_the_fields_of_its_header(read, delimiter, name):
    rows = [{"id": "007", "Text": 'A, "b";\tc.\n\nD|e.'}, {"id": "8", "Text": ""}]
    out = io.StringIO()
    writer = csv.DictWriter(out, ["id", "Text"], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    records = read(out.getvalue().encode("utf-8-sig") * 2, name)
    assert [json.loads(record.raw) for record in records] == rows * 2
    assert documents(records) == [row["Text"] for row in rows] * 2
    assert [record.line for record in records] == [2, 5, 7, 10]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", "Report\n\nsep=;\nid;text\n;\n1;A, b.\n", ["A, b."]),
        ("a.csv", 'id, text\n1, "A, b."\n', ["A, b."]),
        ("a.csv", "text\nA, b; c.\n", ["A, b; c."]),
        ("a.csv", 'id,sentences\n1,"[""A."", ""B.""]"\n', [["A.", "B."]]),
        ("a.csv", 'id,sentences\n1,"[\'A.\' ""It\'s.""]"\n', [["A.", "It's."]]),
        ("a.csv", "id,text\n1,['Tis so] he said.\n", ["['Tis so] he said."]),
        (
            "a.tsv",
            'id\ttext\n1\t"No," she said.\n2\t"Open\n3\tC.\n',
            ['"No," she said.', '"Open', "C."],
        ),
        (
            "a.csv",
            "id,text\n1,A, b.\n2,C.\n",
            ["3 cells under a header of 2; quote the text", "C."],
        ),
        ("a.csv", "storyid,storytitle,sentence1,sentence2\n1,T,A.,B.\n", [["A.", "B."]]),
        (
            "a.csv",
            "InputSentence1,RandomFifthSentenceQuiz1,RandomFifthSentenceQuiz2,AnswerRightEnding\n"
            "A.,Wrong.,Right.,2\n",
            [["A.", "Right."]],
        ),
        ("a.txt", "a . <eos> b .  <eos>\r\n\r\nc .\n", [["a .", "b ."], ["c ."]]),
        ("a.tsv", "a. <eos> b.\r\n", [["a.", "b."]]),
        ("a.tsv", '"A," b.\tC.\r\nD.\tE.\r\n', [['"A," b.', "C."], ["D.", "E."]]),
        ("a.txt", "A.\tB.\nC.\tD.", [["A.", "B."], ["C.", "D."]]),
        ("a.txt", "\ufeffA is\r\nwrapped. B.\r\n \r\n\r\n\tC.", ["A is\nwrapped. B.", "\tC."]),
        ("a.txt", "text\nA.\nB.\n", ["text\nA.\nB."]),
        ("a.txt", "It is. It was.\nSo be it. No.\n", ["It is. It was.", "So be it. No."]),
    ],
)
def test_tables_and_plain_text_give_their_documents(read, name, text, expected):
    assert documents(read(text.encode(), name)) == expected


def test_a_text_file_is_one_document_when_paragraphs_are_ordered(read):
    assert documents(read(b"A.\n\nB.\n\n", "a.txt", unit="paragraph")) == ["A.\n\nB."]


def test_format_overrides_the_suffix(read):
    assert documents(read(b'{"a": 1} is JSON.', "a", format="text")) == ['{"a": 1} is JSON.']


def test_a_table_with_repeated_column_names_loses_no_cell(read):
    (record,) = read(b"x,x,text\n1,2,A.\n", "a.csv")
    assert record.fields == {"x": "1", "x_2": "2", "text": "A."}


@pytest.mark.parametrize("kind", PACKERS)
@pytest.mark.parametrize("kept", [1, 3, 20, -1])
def test_a_file_cut_short_gives_what_is_readable_and_then_names_itself(tmp_path, kind, kept):
    path = tmp_path / f"in.jsonl.{kind}"
    path.write_bytes(PACKERS[kind](CLEAN) + PACKERS[kind](CLEAN)[:kept])
    got = []
    with pytest.raises(DamagedFile, match=f"in.jsonl.{kind} is cut short"):
        got.extend(record.fields for record in stream(path))
    assert got in (RECORDS, RECORDS * 2)


def test_half_a_gzip_file_gives_about_half_its_records(tmp_path):
    packed = gzip.compress(b"".join(b'{"text": "%d"}\n' % i for i in range(20_000)))
    (tmp_path / "in.gz").write_bytes(packed[: len(packed) // 2])
    got = []
    with pytest.raises(DamagedFile):
        got.extend(record.document for record in stream(tmp_path / "in.gz"))
    assert len(got) > 9000
    assert got == [str(i) for i in range(len(got))]


def test_an_archive_is_refused_by_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "in.xlsx", "w") as archive:
        archive.writestr("a", "b")
    with pytest.raises(NaonError, match=r"in\.xlsx is an archive or a workbook"):
        list(stream(tmp_path / "in.xlsx"))


@pytest.mark.parametrize(
    ("name", "start", "filler", "end"),
    [
        ("a.jsonl", b'{"text": "', b"x", b'"}\n' + GOOD),
        ("a.jsonl", b"", b"[", b"\n" + GOOD),
        ("a.json", b'{\n "sentences": [\n', b'  "' + b"x" * 4000 + b'",\n', b'  ""]\n}\n' + GOOD),
        ("a.txt", b"", b"x" * 4000 + b"\n", b"\nFine."),
        ("a.csv", b'id,text\n1,"', b"x" * 4000 + b"\n", b'"\n2,Fine.'),
        ("a.csv", b"id,text\n1,", b"x", b"\n2,Fine."),
    ],
    ids=range(6),
)
def test_a_record_over_the_limit_is_refused_without_being_held(tmp_path, name, start, filler, end):
    size = 16 << 20
    path = tmp_path / f"{name}.zst"
    path.write_bytes(zstd.compress(start + filler * (size // len(filler)) + end))
    tracemalloc.start()
    try:
        records = list(stream(path, max_record_mib=0.25))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert documents(records) == [
        "over the limit of 0.25 MiB a record; --max-record-mib raises it",
        "Fine.",
    ]
    assert peak < size / 4


FRAGMENTS = [
    *(bytes([c]) for c in b'{}[]",:\\\n\r\t \0;a1\xff'),
    *(GOOD, BOM, b'"text"', b"text", b"<eos>", b"NaN", b"sentence1", b"\xff\xfe", b"PAR1"),
    *(pack(CLEAN)[:cut] for pack in PACKERS.values() for cut in (12, 999)),
]


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=4), max_size=25).map(b"".join),
    st.sampled_from(["in", "in.jsonl", "in.csv", "in.tsv", "in.txt", "in.gz"]),
    st.sampled_from([16, 1e-5]),
)
def test_any_bytes_give_records_or_one_clear_error(tmp_path, data, name, limit):
    (tmp_path / name).write_bytes(data)
    try:
        for record in stream(tmp_path / name, max_record_mib=limit):
            assert isinstance(json.loads(record.raw), dict)
            assert (record.error is None) == (record.key is not None)
    except NaonError as error:
        assert name in str(error) or "pyarrow" in str(error)


def test_documents_for_training_are_split_and_keep_their_ids(tmp_path):
    path = tmp_path / "in.jsonl"
    path.write_text('{"id": 3, "body": "Ann ran. Bob sat."}\n{"body": ["C."]}')
    assert list(read_documents(str(path), Reading("body"))) == [
        ("3", ["Ann ran.", "Bob sat."]),
        ("", ["C."]),
    ]


@pytest.mark.parametrize("line", ['{"sentences": [1]}', "{", '{"id": 1}'])
def test_a_bad_record_stops_training_and_is_named(tmp_path, line):
    (tmp_path / "in.jsonl").write_text(f'["A."]\n{line}\n')
    with pytest.raises(NaonError, match=r"in\.jsonl:2: "):
        list(read_documents(str(tmp_path / "in.jsonl")))


def test_another_needed_field_that_the_first_records_lack_stops_the_run_at_once(read):
    records = iter(read(b'{"text": "Ann ran.", "new": "Bob sat."}\n' * 150))
    with pytest.raises(NaonError, match=r':1: no "insert" field \(found: text, new\); use --flag'):
        require_field(records, "insert", flag="--flag")
    assert len(list(require_field(records, "new", flag="--flag"))) == 50
