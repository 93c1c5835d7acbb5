import pytest

from naon.tasks.repair import RepairTask
from naon.text.layout import Exchange, with_exchanges, with_sentence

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
    order = list(range(5))
    order[move.a : move.c] = [*range(move.b, move.c), *range(move.a, move.b)]
    assert with_exchanges(read(TEXT), order, [move]) == expected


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
