import pickle

import pytest

from naon.corpus.pdf import text_blocks
from naon.errors import DocumentError
from pages import COLUMNS, LEFT, RIGHT, pdf


def test_a_block_is_a_paragraph_with_its_page_and_place():
    first, second = text_blocks(pdf([(LEFT, 100, COLUMNS[0])], [(RIGHT, 200, COLUMNS[3], 9)]))
    assert (first, second) == (COLUMNS[0], COLUMNS[3])
    assert (first.box.page, second.box.page, second.box.size) == (1, 2, 9)
    # Forty letters of Courier, each 0.6 of the size wide.
    assert (first.box.left, first.box.right) == pytest.approx((LEFT, LEFT + 240), abs=1)
    assert first.box.top < first.box.bottom < second.box.top
    assert pickle.loads(pickle.dumps(first)).box == first.box


def test_columns_drawn_row_by_row_are_told_apart_across_a_narrow_gutter():
    rows = zip(COLUMNS[0].split("\n"), COLUMNS[1].split("\n"), strict=True)
    page = [
        (x, 100 + 12 * row, line)
        for row, lines in enumerate(rows)
        for x, line in zip((LEFT, LEFT + 250), lines, strict=True)
    ]
    assert text_blocks(pdf(page)) == COLUMNS[:2]


def test_an_indent_starts_a_paragraph():
    page = [(LEFT, 100, COLUMNS[3]), (LEFT + 12, 124, "It was a wet autumn, and so the board")]
    blocks = text_blocks(pdf([*page, (LEFT, 136, "did not meet.")]))
    assert blocks == [COLUMNS[3], "  It was a wet autumn, and so the board\ndid not meet."]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pdf([]), "run OCR first"),
        (b"%PDF-1.2\n1 0 obj\n<<\n/Type/Catalog\n>>\nendobj\n%%EOF\n", "can't be read"),
        (pdf([(LEFT, 100, "Secret")], encrypt="key"), "password"),
    ],
    ids=["scanned", "damaged", "locked"],
)
def test_a_file_without_readable_text_says_why(data, message):
    with pytest.raises(DocumentError, match=message):
        text_blocks(data)
