"""Small PDFs with a known layout."""

import io

from reportlab.pdfgen.canvas import Canvas

LEFT, RIGHT = 50, 310


def pdf(*pages, encrypt=None):
    """A page is a list of (x, y down the page, text) or (x, y, text, size), drawn in that order."""
    canvas = Canvas(file := io.BytesIO(), (600, 800), encrypt=encrypt)
    for page in pages:
        for x, y, text, *size in page:
            for row, line in enumerate(text.split("\n")):
                canvas.setFont("Courier", *(size or [10]))
                canvas.drawString(x, 800 - y - 12 * row, line)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


# Two pages of two columns, with every sentence at a column's foot cut short.
COLUMNS = [
    "The harbour board met in March to settle\nthe question of the old swing bridge, on\n"
    "which the town had by then spent so much\nthat nobody cared to add up the whole of",
    "the bills. An engineer from the city had\nfound the bearings to be worn beyond any\n"
    "repair, and he advised the board to have\nthe bridge replaced by a modern struc-",
    "ture of steel. The members heard him out\nin silence, and then asked what it would\n"
    "cost to leave the structure standing and\nto run a ferry beside it for the sake of",
    "the heavy carts. He did not know, and so\nthe matter was put off until the autumn.",
]
PROSE = " ".join(COLUMNS).replace("struc- ", "struc").replace("\n", " ")
FOOTNOTE = "1 The accounts are kept at the town hall."


def paper():
    """Each page draws its right column first."""
    return pdf(
        *(
            [
                (LEFT, 30, "Annals of the Harbour", 8),
                (RIGHT, 100, COLUMNS[2 * page + 1]),
                (LEFT, 100, COLUMNS[2 * page]),
                *[(LEFT, 170, FOOTNOTE, 8)] * (page == 0),
                (295, 770, str(page + 1), 8),
            ]
            for page in (0, 1)
        )
    )
