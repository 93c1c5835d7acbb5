import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from naon.tasks.repair import RepairTask
from naon.text.layout import Exchange, can_move, joined, rearrange, with_exchanges, with_sentence

TEXT = "  Ann ran. Bob sat. Cat ate.\r\n\r\n  Dan hid. Eve won.\r\n"


def read(text, unit="sentence", markdown=False):
    return RepairTask(unit).document(text, None, markdown=markdown)


@pytest.mark.parametrize(
    ("move", "expected"),
    [
        (Exchange(0, 1, 2), "  Bob sat. Ann ran. Cat ate.\r\n\r\n  Dan hid. Eve won.\r\n"),
        (Exchange(1, 3, 4), "  Ann ran. Dan hid. Bob sat. Cat ate.\r\n\r\n  Eve won.\r\n"),
        (Exchange(2, 3, 5), "  Ann ran. Bob sat.\r\n\r\n  Dan hid. Eve won. Cat ate.\r\n"),
        (Exchange(0, 1, 3), "  Bob sat. Cat ate. Ann ran.\r\n\r\n  Dan hid. Eve won.\r\n"),
        (Exchange(0, 1, 3, False), "  Bob sat. Cat ate.\r\n\r\n  Ann ran. Dan hid. Eve won.\r\n"),
        (Exchange(3, 4, 5), "  Ann ran. Bob sat. Cat ate. Eve won.\r\n\r\n  Dan hid.\r\n"),
        (Exchange(3, 4, 5, False), "  Ann ran. Bob sat. Cat ate.\r\n\r\n  Eve won. Dan hid.\r\n"),
    ],
)
def test_a_move_leaves_paragraph_breaks_and_indents_in_place(move, expected):
    assert with_exchanges(read(TEXT), [move]) == expected


@pytest.mark.parametrize(
    ("text", "unit", "place", "joins_earlier", "expected"),
    [
        (TEXT, "sentence", 3, True, TEXT.replace("ate.", "ate. New.")),
        (TEXT, "sentence", 3, False, TEXT.replace("Dan", "New. Dan")),
        (TEXT, "sentence", 0, True, TEXT.replace("Ann", "New. Ann")),
        (TEXT, "paragraph", 2, True, TEXT.replace("won.", "won.\r\n\r\n  New.")),
        ("\tAnn ran.\n\tBob sat.\n", "sentence", 1, True, "\tAnn ran.\n\tNew.\n\tBob sat.\n"),
        ("Ann ran.\r\n", "line", 1, True, "Ann ran.\r\nNew.\r\n"),
        ("Ann ran.", "sentence", 1, True, "Ann ran. New."),
        ("", "sentence", 0, True, "New."),
    ],
)
def test_a_new_sentence_is_set_apart_as_its_neighbours_are(
    text, unit, place, joins_earlier, expected
):
    assert with_sentence(read(text, unit), place, " New. ", joins_earlier, unit) == expected


def test_in_markdown_a_new_sentence_joins_a_paragraph_or_becomes_an_item():
    text = "# Title\n\nAnn ran.\n\n1. Bob sat.\n"
    document = read(text, markdown=True)
    assert with_sentence(document, 1, "New.", True, "sentence") == text.replace("ran.", "ran. New.")
    as_item = with_sentence(document, 1, "New.", False, "sentence")
    assert as_item == text.replace("1. Bob", "1. New.\n2. Bob")


@pytest.mark.parametrize(
    ("sentence", "written"),
    [("1984. It fell.", r"1984\. It fell."), ("# of cats", r"\# of cats"), ("A\n\nb.", "A b.")],
)
def test_in_markdown_a_new_sentence_starts_no_block(sentence, written):
    document = read("Ann ran.\n", markdown=True)
    assert with_sentence(document, 0, sentence, False, "sentence") == f"{written} Ann ran.\n"


def test_in_plain_text_a_sentence_that_stood_alone_may_join_a_paragraph():
    moved = with_exchanges(read("Ann ran. Bob sat.\n\nCat ate.\n"), [Exchange(1, 2, 3)])
    assert moved == "Ann ran. Cat ate. Bob sat.\n"


def test_a_plain_list_gets_an_item_with_a_marker():
    document = read("1. Ann ran.\n2. Bob sat.")
    assert document.paragraphs[0].numbered
    longer = with_sentence(document, 1, "New.", True, "sentence")
    assert longer == "1. Ann ran.\n2. New.\n3. Bob sat."


PAGE = "# A\n\nAnn ran. Bob sat.\n\nCat ate. Dan hid.\n\n    code\n\n"
PAGE += "Eve won. So:\n\n1. Fay\n\n# B\n\nGil.\n"


@pytest.mark.parametrize(
    ("move", "changes"),
    [
        (Exchange(1, 2, 3), None),
        (Exchange(1, 2, 3, up=False), {" Bob sat.": "", "ate.": "ate. Bob sat."}),
        (Exchange(0, 1, 4), {"Ann ran. ": "", "hid.": "hid. Ann ran."}),
        (Exchange(0, 1, 4, False), {"Ann ran. ": "", "Eve": "Ann ran. Eve"}),
        (Exchange(0, 2, 4), {"Ann ran. Bob sat.\n\n": "", "hid.": "hid.\n\nAnn ran. Bob sat."}),
        (
            Exchange(0, 2, 4, False, up=False),
            {"Ann ran. Bob sat.\n\n": "", "Eve": "Ann ran. Bob sat.\n\nEve"},
        ),
    ],
)
def test_a_sentence_or_a_paragraph_moves_within_its_section(move, changes):
    expected = PAGE
    for old, new in (changes or {"Cat ate. ": "", "ran.": "ran. Cat ate."}).items():
        expected = expected.replace(old, new)
    assert with_exchanges(read(PAGE, markdown=True), [move]) == expected


@pytest.mark.parametrize(
    "move",
    [
        pytest.param(Exchange(4, 5, 6), id="a lead-in"),
        pytest.param(Exchange(0, 1, 6), id="behind a lead-in"),
        pytest.param(Exchange(0, 1, 7), id="into a list"),
        pytest.param(Exchange(0, 1, 8), id="past a heading"),
        pytest.param(Exchange(0, 2, 3, up=False), id="a paragraph into another"),
    ],
)
def test_other_moves_are_refused(move):
    document = read(PAGE, markdown=True)
    assert [group.section for group in document.paragraphs] == [1, 1, 1, 1, 2]
    assert not can_move(document, move)
    assert with_exchanges(document, [move]) is None


@pytest.mark.parametrize(
    "text", ["Ann ran. Bob sat", "- Ann ran. Bob sat.\n- Cat ate.", "> Ann ran. Bob\n> sat."]
)
def test_in_plain_text_an_open_end_a_part_of_an_item_and_a_quoted_mail_stay(text):
    assert not can_move(read(text), Exchange(0, 1, 2))


PROSE = [
    "The committee met in the old library on a wet Tuesday in March.",
    "Nobody had read the report on the harbour that had been sent round.",
    "It ran to ninety pages.",
    "After lunch the treasurer asked whether the figure included the new quay.",
    "It did not.",
]


@given(st.permutations(range(5)), st.integers(36, 90), st.sampled_from(["", "> "]), st.booleans())
def test_wrapped_text_is_filled_again_to_its_longest_line(order, width, prefix, crlf):
    def filled(sentences, width):
        lines = textwrap.wrap(
            " ".join(sentences), width, initial_indent=prefix, subsequent_indent=prefix
        )
        return ("\r\n" if crlf else "\n").join(lines)

    text = filled(PROSE, width)
    width = max(map(len, text.splitlines()))
    document, expected = read(text, markdown=True), filled([PROSE[k] for k in order], width)
    assert rearrange(document, order)[1] == expected
    for document in [read(text, markdown=True), *([] if prefix else [read(text)])]:
        longer = with_sentence(document, 1, "It is new.", True, "sentence")
        assert longer == filled([PROSE[0], "It is new.", *PROSE[1:]], width)
        moved = with_exchanges(document, [Exchange(0, 1, 3)])
        assert moved == filled([*PROSE[1:3], PROSE[0], *PROSE[3:]], width)
    assert prefix or joined(read(text), order) == expected


def test_a_short_paragraph_takes_the_width_of_the_others():
    text = f"{textwrap.fill(' '.join(PROSE), 40)}\n\nIt rained."
    moved = with_exchanges(read(text, markdown=True), [Exchange(3, 4, 6, up=False)])
    assert moved.endswith(textwrap.fill(f"It rained. {PROSE[3]}", 40))


def test_a_sentence_a_line_stays_a_sentence_a_line():
    moved = rearrange(read("\n".join(PROSE), markdown=True), [4, 3, 2, 1, 0])[1]
    assert moved == "\n".join(PROSE[::-1])


@pytest.mark.parametrize("word", ["-", "+", "#", ">", "1.", "<div>x</div>"])
@pytest.mark.parametrize("pad", range(8))
def test_wrapping_brings_no_marker_to_the_start_of_a_line(word, pad):
    text = textwrap.fill(" ".join(PROSE), 40)
    new = f"It is a rather long and {'o' * pad}dd sum, 5 {word} or so."
    longer = with_sentence(read(text, markdown=True), 0, new, True, "sentence")
    assert longer.split() == f"{new} {text}".split()
    assert not any(line.startswith(word) for line in longer.splitlines())


def test_joining_plain_text_runs_no_heading_or_item_into_a_sentence():
    document = read("Pie\nAnn ran. Bob sat.\n- Cat ate.")
    assert joined(document, [1, 0, 3, 2]) == "Ann ran.\nPie\n- Cat ate.\nBob sat."
