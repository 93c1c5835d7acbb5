import gzip

import pytest

STEPS = "{}\tPeel the pears.\n{}\tBoil them.\n{}\tServe them cold."


@pytest.mark.parametrize(
    "labels", ["1. 2. 3.", "• • •", "a) b) c)", "i. ii. iii.", "Ann: Bob: Ann:"]
)
@pytest.mark.parametrize("options", [{}, {"format": "text"}, {"format": "text", "unit": "line"}])
def test_a_list_with_tabs_is_one_document(found, labels, options):
    text = STEPS.format(*labels.split())
    assert found(text, "a.txt", **options) == [text]


def test_blank_lines_part_labelled_paragraphs_but_not_labelled_sentences(found):
    jumble = ["Sort these.", "P. She ate it.", "Q. Then it cooled.", "R. Ann baked a pie."]
    assert found("\n\n".join(jumble), "a.txt") == ["\n\n".join(jumble)]
    assert found("\n\n".join(jumble), "a.txt", format="paragraphs") == jumble
    stories = ["1. She ate it. Ann baked a pie.", "2. It rained. Clouds gathered."]
    assert found("\n\n".join(stories), "a.txt") == stories


def test_a_list_numbered_with_spaces_is_one_document(found):
    text = STEPS.format("1.", "2.", "3.").replace("\t", " ")
    assert found(text, "a.txt") == [text]


@pytest.mark.parametrize(
    "options", [{"format": "text"}, {"format": "paragraphs"}, {"unit": "line"}]
)
@pytest.mark.parametrize("text", ["Ann ran\tBob sat.\nEve hid\tIda won.", "a <eos> b\nc <eos> d"])
def test_a_flag_beats_the_guess_of_separated_sentences(found, caplog, text, options):
    assert found(text, "a.txt", **options) == [text]
    assert not caplog.text


def test_a_flag_for_a_table_beats_what_its_cells_hold(found):
    text = "id,body\n1,a <eos> b\n2,c <eos> d\n"
    assert all("use --field body" in error for error in found(text, "a", format="csv"))


@pytest.mark.parametrize(
    ("text", "guess", "other"),
    [
        ("Ann ran.\tBob sat.\nEve hid.\tIda won.\n", "tsv", "text"),
        ("Ann ran. Bob sat.\nEve hid. Ida won.\n", "lines", "paragraphs"),
        ("id, text\n1, Ann ran.\n2, Bob sat.\n", "csv", "text"),
    ],
)
def test_a_file_with_two_readings_names_the_flag_for_each(found, caplog, text, guess, other):
    guessed = found(text, "a.txt")
    (message,) = caplog.messages
    assert f"--format {guess};" in message
    assert message.endswith(f"--format {other}")
    assert found(text, "a.txt", format=guess) == guessed
    assert found(text, "a.txt", format=other) == [text.strip()]
    assert caplog.messages == [message]


@pytest.mark.parametrize(
    "title",
    ["Sound, images, text", "Sound;text", "[[Ann]]", '["No," she said]', "[1]", "PAR1 is a gene"],
)
@pytest.mark.parametrize("body", ["She ate it.", "First, she ate, then left."])
def test_a_title_does_not_hide_prose(found, title, body):
    assert found(f"{title}\n\n{body}\n\n{body}\n", "a.txt") == [title, body, body]


def test_a_table_in_a_text_file_is_known_by_its_header(found):
    assert found("id,text\n1,Ann ran.\n\n2,Bob sat.\n", "a.txt") == ["Ann ran.", "Bob sat."]


@pytest.mark.parametrize("blank", ["\xa0", "\u3000 ", "\u200b", "\ufeff\ufeff", "\f"])
def test_a_line_with_nothing_to_see_is_blank(found, blank):
    expected = ["Ann ran.", "Bob sat."]
    assert found(f"Ann ran.\n{blank}\nBob sat.\n", "a.txt") == expected
    assert found(f"{blank}\nid,text\n1,Ann ran.\n{blank}\n2,Bob sat.\n", "a.csv") == expected
    assert found(f'{{"text":"Ann ran."}}\n{blank}\n{{"text":"Bob sat."}}', "a.jsonl") == expected


@pytest.mark.parametrize(
    ("name", "text"), [("a", '{"text": "A."}'), ("a.csv", "id;text\n1;A."), ("a.txt", "A.")]
)
def test_any_number_of_byte_order_marks_may_come_first(found, name, text):
    assert found("\ufeff" * 70_000 + text, name) == ["A."]


def test_zeros_at_the_start_spoil_only_their_line(found):
    assert found(bytes(8) + b'\n{"text": "Ann ran."}\n', "a.jsonl")[1:] == ["Ann ran."]


CUE = "00:00:01,000 --> 00:00:03,000\nThe tide rose at noon.\n"
PDF = b"%PDF-1.2\n1 0 obj\n<<\n/Type/Catalog\n>>\nendobj\n%%EOF\n"


@pytest.mark.parametrize("name", ["a", "a.odd", "a.txt", "a.jsonl", "a.csv"])
@pytest.mark.parametrize(
    ("data", "what"),
    [
        (PDF, "a PDF; use `naon stitch`"),
        (gzip.compress(PDF, mtime=0), "a PDF"),
        (b"\x89PNG\r\n\x1a\n", "a picture"),
        (f"1\n{CUE}\n2\n{CUE}", "subtitles"),
        (f"1\n{CUE}".replace("\n", "\r\n").encode("utf-16"), "subtitles"),
        (f"\ufeffWEBVTT\n\n{CUE}", "subtitles"),
        ("{\\rtf1\\ansi Ann ran.}", "an RTF document"),
        ("\n<!DOCTYPE html>\n<p>Ann ran.</p>", "HTML or XML"),
    ],
)
def test_a_file_of_another_kind_gets_one_refusal_that_says_what_it_is(attempt, name, data, what):
    records, stop = attempt(data, name)
    assert not records
    assert f"{name} is {what}" in stop


@pytest.mark.parametrize("name", ["a", "a.tex", "a.rst"])
def test_prose_under_an_unknown_name_gets_one_refusal_with_the_flag_that_reads_it(attempt, name):
    text = "Ann ran.\nBob sat.\n\n{Eve} hid.\n"
    records, stop = attempt(text, name)
    assert not records
    assert "--format text or markdown" in stop
    assert attempt(text, name, format="markdown")[0][0].document == text


@pytest.mark.parametrize("name", ["a.md", "a.qmd", "a.Rmd", "a.mdx"])
@pytest.mark.parametrize("start", ['["Tea"](https://example.org) is', '{"a": 1}', "<html>", "---"])
def test_markdown_is_one_document_whatever_it_starts_with(attempt, name, start):
    text = f"{start}\n\nAnn ran.\n\n\nBob sat.\n"
    (record,), _ = attempt(text, name)
    assert (record.markdown, record.document) == (True, text)


@pytest.mark.parametrize("start", ['["Tea"](https://example.org)', '["Tea"] is', '["No", he said]'])
def test_plain_text_may_start_with_a_quote_in_brackets(found, start):
    assert found(f"{start} hot.\n\nAnn ran.\n", "a.txt") == [f"{start} hot.", "Ann ran."]


def test_text_from_pages_is_one_document(found):
    text = "Ann\tran. So did\n\nBob.\fEve\thid."
    assert found(text, "a.txt", pdf=True) == [text]
