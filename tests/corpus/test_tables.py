import json

import pytest

from naon.corpus.fields import listed
from naon.corpus.streams import CHUNK

SMALL = {"max_record_mib": 2**-10}
TOO_BIG = "over the limit of 0.000976562 MiB a record; --max-record-mib raises it"
MISQUOTED = "a quote isn't closed or doubled; mend it, or use --format csv-unquoted"


@pytest.mark.parametrize("ends", ["\r\r\n", "\n\r\r", "\r\n\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_line_ends_may_be_mixed(attempt, ends, encoding):
    text = "id,text{}1,Ann ran.{}2,Bob sat.{}".format(*ends)
    records, _ = attempt(text.encode(encoding), "a.csv")
    assert [(r.line, r.document) for r in records] == [(2, "Ann ran."), (3, "Bob sat.")]


@pytest.mark.parametrize("inner", ["\r\n", "\r", "\n", "\r\n\r\n", "\u2028", "\n\ufeff"])
def test_a_line_end_in_a_cell_stays_as_it_came(found, inner):
    assert found(f'id,text\r\n1,"Ann ran.{inner}Bob sat."\r\n', "a.csv") == [
        f"Ann ran.{inner}Bob sat."
    ]


def test_crlf_at_the_edge_of_a_read_is_one_line_end(attempt):
    long = "x" * (CHUNK - 3)
    records, _ = attempt(f"id,text\r\n1,{long}\r\n2,{long}\r\n3,C.", "a.csv")
    assert [(r.line, r.document) for r in records] == [(2, long), (3, long), (4, "C.")]


@pytest.mark.parametrize("last", ["9,Ann ran.\n", '9,"Ann ran."\n', '9,Ann ran."\n'])
def test_an_unclosed_quote_that_runs_past_the_limit_stops_at_its_line(attempt, last):
    text = 'id,text\n0,Fine.\n1,"Bob ran.\n' + "2,Ann ran.\n" * 200 + last
    records, stop = attempt(text, "a.csv", **SMALL)
    assert [record.document for record in records] == ["Fine."]
    assert "a.csv:3: a quote opens a cell" in stop
    assert "--format csv-unquoted" in stop
    records, stop = attempt(text, "a.csv", format="csv-unquoted", **SMALL)
    assert (len(records), stop) == (203, None)


def test_a_stray_quote_spares_a_later_cell_of_several_lines(found):
    text = 'id,text\n1,"Bob ran.\n2,Ann ran.\n3,"One.\nTwo."\n'
    assert found(text, "a.csv") == ['"Bob ran.', "Ann ran.", "One.\nTwo."]


def test_rows_that_each_leave_a_quote_open_are_each_a_record(found):
    assert found("id,text\n" + '1","Ann ran.\n' * 50, "a.csv") == ['"Ann ran.'] * 50


@pytest.mark.parametrize(("name", "part"), [("tsv", "\t"), ("csv", ","), ("csv", ";")])
def test_quotes_around_what_may_be_rows_get_a_warning_and_a_flag(found, caplog, name, part):
    text = 'id|text\n1|"We left.\n2|It rained.\n3|He sat."\n4|Fine.\n'.replace("|", part)
    assert len(found(text, f"a.{name}")) == 2
    assert "lines 2 to 4" in caplog.text
    assert f"--format {name}-unquoted" in caplog.text
    assert found(text, f"a.{name}", format=f"{name}-unquoted") == [
        '"We left.',
        "It rained.",
        'He sat."',
        "Fine.",
    ]


def test_a_cell_of_several_lines_of_prose_gets_no_warning(found, caplog):
    assert len(found('id,text\n1,"We left.\nIt rained, hard."\n', "a.csv")) == 1
    assert not caplog.text


@pytest.mark.parametrize("size", [2000, 3 * CHUNK])
@pytest.mark.parametrize("rest", ['"', '\nInside.\nStill ""inside""."', ' ""so"" x\n\nInside."'])
def test_no_line_of_an_oversized_cell_becomes_a_row(found, size, rest):
    text = f'text,id\nAnn ran.,1\n"{"x" * size}{rest},2\nBob ran.,3\n'
    assert found(text, "a.csv", **SMALL) == ["Ann ran.", TOO_BIG, "Bob ran."]


@pytest.mark.parametrize("text", ['She said "no" and left.', 'He said "no", and\nleft.', '5" wide'])
def test_backslash_escapes_are_named_and_read_by_a_flag(found, text):
    escaped = text.replace('"', '\\"')
    table = f'id,text\n1,"{escaped}"\n2,"Fine."\n'
    first, *_, last = found(table, "a.csv")
    assert first == "a quote is escaped with a backslash; use --format csv-backslash"
    assert last == "Fine."
    assert found(table, "a.csv", format="csv-backslash") == [text, "Fine."]


def test_a_cell_with_undoubled_quotes_is_an_error_and_so_are_its_further_lines(found):
    assert found('id,text\n1,"She said "no" and left."\n', "a.csv") == [MISQUOTED]
    text = 'text,id\n"One.\nTwo.\nShe said "no".",1\nFine.,2\n'
    assert found(text, "a.csv")[:2] == [MISQUOTED] * 2


@pytest.mark.parametrize("other", ["2", "2.0", "", "NA", "True", '"[9, 20]"'])
def test_a_column_of_counts_named_sentences_gives_way_to_the_text(found, other):
    assert found(f"id,sentences,Text\n1,{other},Ann ran.\n", "a.csv") == ["Ann ran."]
    assert found(f"sentences,sentence1,sentence2\n{other},A.,B.\n", "a.csv") == [["A.", "B."]]
    assert found("sentences,text\n2,Ann ran.\n", "a.csv", field="sentences") == ["2"]


@pytest.mark.parametrize("part", "\t,")
def test_row_names_as_r_writes_them_get_an_untitled_column(attempt, part):
    text = '"text"|"note"\n"1"|"Ann ran."|""\n"2"|"Bob sat."|"x"\n'.replace("|", part)
    records, _ = attempt(text, "a.tsv")
    assert [json.loads(record.raw) for record in records] == [
        {"": "1", "text": "Ann ran.", "note": ""},
        {"": "2", "text": "Bob sat.", "note": "x"},
    ]


def test_unquoted_row_names_are_named_as_a_cause(found):
    assert "row names" in found("id\ttext\n1\t11\tAnn ran.\n", "a.tsv")[0]


@pytest.mark.parametrize(
    "title", ["Text", "Sound, images, text", "\n" * 70_000 + "Report"], ids=len
)
def test_a_title_is_not_the_header_and_is_passed_over_aloud(found, caplog, title):
    assert found(f"{title}\nid;text\n1;Ann ran.\n", "a.csv") == ["Ann ran."]
    assert "above the header" in caplog.text


def test_a_row_that_holds_the_word_text_is_not_the_header(found):
    errors = found("kind,body\nnote,Ann ran.\ntext,Bob sat.\nnote,Eve hid.\n", "a.csv")
    assert [error.partition("; ")[2] for error in errors] == ["use --field body"] * 3


def test_undecodable_bytes_in_the_header_are_one_error(found):
    error, *rest = found(b"gr\xf6\xdfe,text\n1,Ann ran.\n2,Bob sat.\n", "a.csv")
    assert error.startswith("not valid UTF-8")
    assert rest == ["Ann ran.", "Bob sat."]


def test_a_cell_that_only_starts_like_a_list_is_text(found):
    cell = "['a" + "\\'" * 50
    assert found(f"id,text\n1,{cell}\n", "a.csv") == [cell]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("[0, null, null]", [0, None, None]),
        ("[None, 1.0, nan]", [None, 1, None]),
        ("2,0", [2, 0]),
        ("[[0, 1], [2, 3]]", [[0, 1], [2, 3]]),
        (" ", None),
        ("first", "first"),
    ],
)
def test_a_cell_may_spell_a_list_of_numbers(attempt, cell, expected):
    (record, short), _ = attempt(f'text,p\nAnn ran.,"{cell}"\nBob sat.\n', "a.csv")
    assert (listed(record, "p"), listed(short, "p")) == (expected, None)
