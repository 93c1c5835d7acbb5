import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from naon.text import sentence_ends, splitting
from naon.text.splitting import split

PROSE = [
    "The committee met in the old library on a wet Tuesday in March.",
    "Dr. Okafor, who had come from New York, opened with a report on the U.S. market.",
    "Nobody had read it.",
    "After lunch Mrs. Lindqvist asked whether the figure of 3.5 million included Canada.",
    "It did not.",
]


def pieces(text, unit="sentence", limit=None):
    return [text[start:end] for start, end in split(text, unit, limit)]


@pytest.mark.parametrize(
    "sentences",
    [
        PROSE,
        ["J. K. Rowling wrote it, i.e. all of it.", "See Fig. 2 and Lee et al. (2019) for more."],
        ["It cost $3.50 at 5 p.m. on Jan. 3.", "Version 2.0.1 is out."],
        ['"Stop!" she said.', '"Why? Go home."', "He went."],
        ["“Is it far?” he asked.", "It wasn’t.", "The boys' dog led the way."],
        ["See https://example.org/a.html?x=1.Y for it.", "Write to a.b@example.org now."],
        ["It runs on Node.js and ASP.NET today.", "Call torch.Tensor.view on it."],
        ["Wait... what?", "Yahoo! is a company.", "Really?!", "Yes."],
        ["It was big.[1]", "It fell.[2][3]", "Nobody saw."],
        ["There are two: (1) speed and (2) size.", "Both matter (a lot).", "We want both."],
        ["we propose a model .", "does it work ?", "it does , e.g. on text ."],
        ["Привет, мир.", "Как дела?"],
        ["यह एक है।", "वह दो है।"],
        ["كيف حالك؟", "أنا بخير."],
    ],
    ids=lambda sentences: ascii(sentences[0][:20]),
)
def test_sentences_joined_by_spaces_come_apart_again(sentences):
    assert pieces(" ".join(sentences)) == sentences


def test_scripts_without_spaces_split_at_their_own_marks():
    sentences = ["这是第一句。", "这是第二句！", "好吗？", "はい。"]
    assert pieces("".join(sentences)) == sentences


@pytest.mark.parametrize("width", [32, 40, 60, 72, 80, 120])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\n    "])
def test_hard_wrapping_changes_no_sentence(width, newline):
    text = newline.join(textwrap.wrap(" ".join(PROSE), width))
    assert [" ".join(piece.split()) for piece in pieces(text)] == PROSE


@pytest.mark.parametrize(
    "lines",
    [
        ["Home", "About us", "Contact", "Sign in"],
        ["home", "about us", "contact"],
        ["You need:", "- two eggs", "- a cup of flour", "* salt", "• water"],
        ["1. Mix the flour and the eggs in a large bowl", "2. Bake it.", "3) Eat it", "10. Rest"],
        ["A heading", PROSE[1], "# Another", PROSE[0]],
        [
            "Council approves the new harbour plan",
            "Storm closes schools across the county",
            "Local bakery wins a national award",
        ],
        PROSE,
    ],
    ids=lambda lines: ascii(lines[0][:20]),
)
def test_menus_lists_and_headings_give_a_sentence_a_line(lines):
    assert pieces("\n".join(lines)) == lines


def test_a_wrapped_list_item_stays_whole():
    items = ["- Mix the flour and the eggs\n  in a large bowl.", "- Bake it."]
    assert pieces("\n".join(items)) == items


def test_a_blank_line_ends_a_sentence_without_a_full_stop():
    assert pieces("it ran on and on\n \nand then stopped") == [
        "it ran on and on",
        "and then stopped",
    ]


@pytest.mark.parametrize(("opener", "closer"), ['""', "()", "“”", ('"', ""), ("(", "")])
def test_a_long_or_unclosed_quotation_is_split_inside(opener, closer):
    sentences = [opener + PROSE[0], *PROSE[1:-1], PROSE[-1] + closer, "That was all."]
    assert pieces(" ".join(sentences)) == sentences


@pytest.mark.parametrize("shift", range(0, 260, 13))
def test_a_text_of_many_windows_splits_as_its_parts_do(shift):
    sentences = [f"S{'o' * shift} it began.", *PROSE * 40]
    assert pieces(" ".join(sentences)) == sentences


def test_a_long_run_of_line_breaks_is_not_read_again_from_each():
    heading = "A heading that is long enough to wrap"
    text = f"{heading}\n{heading}" + "\n" * 1_000_000 + "Ann ran."
    assert pieces(text)[-1] == "Ann ran."


def test_lines_and_paragraphs_are_units_too():
    text = " One. Two.\r\nThree\r\n \t\r\nFour\u2028five\u2029Six\n"
    assert pieces(text, "line") == ["One. Two.", "Three", "Four", "five", "Six"]
    assert pieces(text, "paragraph") == ["One. Two.\r\nThree", "Four\u2028five", "Six"]


AWKWARD = [*".!?\"'()[]“”…。 \n\r\t\x00\x1c\x85\u2028\u2029\ud800\udfff😀éİß", "Dr. ", "1. ", "A b"]
AWKWARD += [" :( ", "🎉", "</p>", "<p>", "](x)", "ill.", ".12 ", '2"', "'80s", "[a]"]
TEXTS = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4), max_size=40).map("".join)


@settings(max_examples=300)
@given(TEXTS, st.sampled_from([1, 1, 1, 150]), st.sampled_from(list(splitting.SEPARATORS)))
def test_only_whitespace_is_lost(text, repeats, unit):
    text *= repeats
    spans = split(text, unit)
    offsets = [offset for span in spans for offset in span]
    assert offsets == sorted(offsets)
    found = [text[start:end] for start, end in spans]
    assert all(piece and piece == piece.strip() for piece in found)
    assert "".join("".join(found).split()) == "".join(text.split())
    assert split(text, unit, limit=2) == spans[:3]


@pytest.fixture
def shown(monkeypatch):
    """The length of each text that the library is given."""
    lengths, find = [], sentence_ends.get_sentence_boundaries

    def counting(language, text):
        lengths.append(len(text))
        return find(language, text)

    monkeypatch.setattr(sentence_ends, "get_sentence_boundaries", counting)
    return lengths


@pytest.mark.parametrize("piece", [".", "a", "' ", "“A. ", "(", "a b c\n", " ", "A. " + "b" * 3000])
def test_hostile_text_is_read_a_bounded_number_of_times_in_bounded_pieces(piece, shown):
    text = piece * (50_000 // len(piece))
    split(text)
    assert max(shown) <= 4096
    assert sum(shown) <= 5 * len(text)


@pytest.mark.parametrize("piece", ["It is so. ", "it is so . it\n", "Menu\n"])
def test_a_limit_stops_the_work_early(piece, shown):
    assert len(split(piece * 100_000, limit=256)) == 257
    assert sum(shown) < 10_000


@pytest.mark.parametrize("gap", ["\n\f", "\f", "\n\n\f", "\r\n\f\r\n"])
def test_a_page_break_ends_no_sentence_or_paragraph_that_goes_on(gap):
    first = f"The team walked the northern shore and counted the{gap}nests along the cliff."
    assert pieces(f"{first} They found forty.") == [first, "They found forty."]
    assert pieces(f"{first}\n\fIt rained.", "paragraph") == [first, "It rained."]


@pytest.mark.parametrize("start", ["2) should", "– it should", "- it should", "* should", "B. Lee"])
def test_wrapping_that_brings_a_marker_to_the_start_of_a_line_cuts_nothing(start):
    first = f"The council read the survey and agreed that the work listed in\n{start} begin in May."
    assert pieces(f"{first} It met again.") == [first, "It met again."]


@pytest.mark.parametrize("gap", [" ", "\n"])
@pytest.mark.parametrize("labels", ["R. P. Q.", "(b) (a) (c)", "iv. ii. v.", "2) 3) 1)"])
def test_a_label_stays_with_its_sentence(labels, gap):
    sentences = [f"{label} {one}" for label, one in zip(labels.split(), PROSE[2:], strict=True)]
    assert pieces(gap.join(sentences)) == sentences


def test_a_marker_on_a_line_of_its_own_belongs_to_the_next_line():
    assert pieces("Two came.\n-\nAnn ran.\n-\nBob sat.") == [
        "Two came.",
        "-\nAnn ran.",
        "-\nBob sat.",
    ]
