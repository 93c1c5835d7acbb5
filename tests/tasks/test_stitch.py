"""With the tiny verifier, which knows nothing, only the layout and the cues decide."""

import random
import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from naon import Orderer
from naon.backends.verifier import DEFAULT, load_verifier
from naon.errors import DocumentError, NaonError
from naon.stitching.whole import stitch
from naon.text.blocks import Box
from pages import COLUMNS, FOOTNOTE, PROSE, paper

HEADER = "Annals of the Harbour"
CAPTION = "Figure 2: The bridge from the north."
BUDGET = [
    "The committee met on Tuesday to review the budget, and after a long discus-",
    "sion it agreed that the library should stay open on weekends, provided that the",
    "town could find another twelve thousand dollars. The treasurer said that this was un-",
    "likely unless parking fees were raised, a step that several members had",
    "promised to oppose. The vote was therefore put off until the next meeting.",
]


def indifferent(pairs):
    return np.zeros(len(pairs))


def by_cues(pieces, paged=False):
    return stitch(pieces, [], paged, "en", indifferent)


def test_a_pdf_becomes_prose(orderer, tmp_path):
    (path := tmp_path / "paper.pdf").write_bytes(paper())
    result = orderer.stitch(path)
    assert result.text == f"{PROSE}\n\n{FOOTNOTE}"
    aside = [
        text for i, text in zip(result.order, result.sentences, strict=True) if i in result.aside
    ]
    assert sorted(aside) == ["1", FOOTNOTE, "2", HEADER, HEADER]
    assert orderer.stitch(paper()) == result


@pytest.mark.parametrize("up", [1, -1])
def test_boxes_undo_a_sort_down_the_page(orderer, up):
    pieces = [COLUMNS[index] for index in (0, 2, 1, 3)]
    boxes = [[1, x, up * y, x + 240, up * (y + 48)] for y in (100, 150) for x in (50, 310)]
    result = orderer.stitch(pieces, boxes=boxes)
    assert (result.order, result.text) == ([0, 2, 1, 3], PROSE)


def test_the_text_overrules_boxes_that_it_does_not_fit():
    # These read across, a row at a time, as the file has them.
    places = [(50, 100), (310, 100), (50, 200), (310, 200), (50, 20)]
    boxes = [Box(1, x, y, x + 240, y + 48) for x, y in places]
    true = {(before[-9:].rstrip("-"), after[:4]) for before, after in pairwise(COLUMNS)}

    def knowing(pairs):
        fits = [any(a.endswith(x) and b.strip().startswith(y) for x, y in true) for a, b in pairs]
        return np.where(fits, -20.0, -40.0)

    assert stitch([*COLUMNS, "Title"], boxes, False, "en", knowing).text.count(PROSE) == 1


def test_pages_lose_their_headers_and_numbers():
    pages = [f"{HEADER}\n\n{column}\n\n{n}\n" for n, column in enumerate(COLUMNS, 11)]
    result = by_cues(pages, paged=True)
    assert (result.order, result.aside, result.text) == ([0, 1, 2, 3], [], PROSE)
    assert min(result.joins) > 0.9


def test_a_form_feed_parts_pages_and_the_last_adds_none(orderer):
    pages = ["The team counted the\n", "nests. They found forty.\n"]
    result = orderer.stitch("\f".join(pages) + "\f")
    assert len(result.order) == 2
    assert result.text == "The team counted the nests. They found forty."


def test_a_sentence_is_joined_across_asides_and_notes_follow_its_paragraph():
    a, b, c, d = COLUMNS
    pieces = [HEADER, a, FOOTNOTE, b, "7", HEADER, CAPTION, "Span", "14 m", c, d, "The next year"]
    result = by_cues(pieces)
    assert result.order == list(range(12))
    assert result.aside == [0, 2, 4, 5, 6, 7, 8]
    assert result.text.split("\n\n") == [PROSE, FOOTNOTE, CAPTION, "Span", "14 m", "The next year"]
    assert [chance > 0.5 for chance in result.joins] == [False] * 9 + [True, False]


@pytest.mark.parametrize(
    "kept", ["Further reading", "Chapter 2", "x = y + 1", "It was not to be.", "Figure 3 shows it."]
)
def test_body_text_that_recurs_is_no_header(kept):
    result = by_cues([kept, "The first part ends here.", kept, "The second part ends here."])
    assert (result.aside, result.text.count(kept)) == ([], 2)


def test_a_number_that_ends_a_page_of_text_is_no_page_number():
    pages = [f"{COLUMNS[0]}\n1990", f"{COLUMNS[1]}\n7", COLUMNS[3]]
    assert re.findall(r"\d+", by_cues(pages, paged=True).text) == ["1990", "7"]


CONTENT_AT_THE_EDGES = {
    "totals": ["Chairs came.\n\nTotal due: 750", "Desks came.\n\nTotal due: 320"],
    "totals that count": [f"Order {n} came.\n\nTotal due: {n}" for n in (3, 4, 5)],
    "ids": [f"Patient no. {n}\n\nAll is {word}." for n, word in [(55, "well"), (20, "calm")]],
    "years": [f"Annual Report {2023 - k}\n\nSales were {k} up." for k in range(3)],
    "answers": [f"How many legs has number {k} here?\n\n{8 - 2 * k}" for k in range(3)],
    "a variable": ["The first of them is called\nx", "Nothing more is known."],
}


@pytest.mark.parametrize("boxed", [False, True])
@pytest.mark.parametrize("name", CONTENT_AT_THE_EDGES)
def test_numbers_that_do_not_count_the_pages_are_content(name, boxed):
    pieces, boxes = CONTENT_AT_THE_EDGES[name], []
    if boxed:
        placed = [
            (n, *row) for n, page in enumerate(pieces) for row in enumerate(page.split("\n\n"))
        ]
        pieces = [text for *_, text in placed]
        boxes = [Box(page, 0, 100 * row, 200, 100 * row + 10) for page, row, _ in placed]
    text = stitch(pieces, boxes, not boxed, "en", indifferent).text
    assert re.findall(r"\d+|\bx\b", text) == re.findall(r"\d+|\bx\b", " ".join(pieces))


def test_a_page_has_one_number_and_a_header_may_share_its_line():
    pages = [f"zoo news {n}\n\n{column}" for n, column in enumerate(COLUMNS, 3)]
    assert by_cues([*pages[:3], f"{pages[3]}\n4\n5"], paged=True).text.split() == [
        *PROSE.split(),
        "4",
        "5",
    ]


@pytest.mark.parametrize("number", ["50", "-5", "1648"])
def test_a_lone_number_stays_in_its_sentence(number):
    pieces = ["The last reading that they took was", number, "on the old scale."]
    assert by_cues(pieces).text == " ".join(pieces)


def test_the_numbers_of_short_steps_are_no_page_numbers():
    pieces = ["1", "Mix the flour.", "2", "Add the milk.", "3", "Bake it."]
    assert by_cues(pieces).text.split("\n\n") == pieces


def test_an_address_keeps_the_hyphen_at_which_it_was_broken():
    text = "The whole of it is at https://example.com/annual-\nreport for all to read."
    assert by_cues([text]).text == text.replace("\n", "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pieces", "left_out"),
    [
        (["The patient was given a dose of", "50", "milligrams twice a day."], []),
        (["The treaty was signed in", "1648", "and ended the war."], []),
        (["The committee agreed that the", "37", "library should stay open."], [1]),
        (["The plan covers both short-", "and long-term loans."], []),
    ],
)
def test_the_real_verifier_knows_what_belongs_to_a_sentence(pieces, left_out):
    result = stitch(pieces, [], False, "en", load_verifier(DEFAULT).continuations)
    assert result.aside == left_out
    assert result.text == " ".join(text for k, text in enumerate(pieces) if k not in left_out)


@pytest.mark.slow
@pytest.mark.parametrize(
    "pieces",
    [
        ["3. Added a dark theme.", "2. Fixed a crash on saving.", "1. First public version."],
        ["Changes", "v1.2: Fixed a crash.", "v1.1: Added export.", "v1.0: First version."],
        ["9 March. The pump was replaced.", "4 March. It failed.", "1 March. It began to leak."],
        [
            "Abel, R. (2008). Tides of the north coast. Journal of Harbours, 34(1):1-34.",
            "Chen, X., Qiu, X., and Moss, T. (2016). Dredging by night. Port Review, 7:20-31.",
            "Dunn, J. (2019). A history of the lifeboat. In Proceedings of the Coast Society.",
            "Gale, J., Chen, X., and Moss, T. (2016). More dredging by night. Port Review, 8:2-9.",
        ],
    ],
    ids=["countdown", "changelog", "log", "references"],
)
def test_a_list_that_tells_no_story_stays_as_given(pieces):
    with Orderer.from_pretrained("default") as orderer:
        assert orderer.stitch(pieces, verifier=DEFAULT).order == list(range(len(pieces)))


def test_a_run_of_names_is_no_table():
    pieces = ["The films that were made are, in order of re-", 'lease, "Mr. Duck", "Fire Chief"']
    assert by_cues([*pieces, "and many more that are now lost."]).aside == []


def test_code_that_recurs_inside_sentences_is_kept():
    pieces = ["Each of these files has to start with", "#include <ships.h>", "and nothing else."]
    assert by_cues(pieces * 2).text.count("#include <ships.h>") == 2


def test_a_heading_that_the_contents_list_too_is_kept():
    pieces = ["Contents", "Harbour dues", "2", "They are low.", "Harbour dues", "None are paid."]
    assert by_cues(pieces).text.count("Harbour dues") == 2


def test_a_formula_stays_in_its_sentence():
    text = by_cues(["The area of the circle is then given by", "A = πr2", "where r is known."]).text
    assert (
        " ".join(text.split())
        == "The area of the circle is then given by A = πr2 where r is known."
    )


@pytest.mark.parametrize(
    ("text", "prose"),
    [
        ("A well-known and well-\nknown tale.", "A well-known and well-known tale."),
        ("Some rework, and more re-\nwork.", "Some rework, and more rework."),
        ("It is an Anglo-\nSaxon word.", "It is an Anglo-Saxon word."),
        ("They had COVID-\n19 then.", "They had COVID-19 then."),
        ("It was a dif\xad\nﬁcult day.", "It was a difficult day."),
        ("A table, and a flattened ta- ble.", "A table, and a flattened table."),
        ("It was late - too late.", "It was late - too late."),
    ],
)
def test_a_broken_word_is_mended_and_a_real_hyphen_is_kept(text, prose):
    assert by_cues([text]).text == prose


@pytest.mark.parametrize(
    ("before", "after", "goes_on"),
    [
        ("The same thing was shown by Smith et al.", "(2019) for a larger sample.", True),
        ("The effect can be seen most clearly in Fig.", "3, where the curves cross.", True),
        ("They sailed in the spring to the", "Azores, and stayed there.", True),
        ("Nobody has counted the nests since then.12", "The cliff is now closed.", False),
        ("2.1 Related Work", "Many have counted these nests before.", False),
    ],
)
def test_joins_see_past_punctuation_and_case(before, after, goes_on):
    assert (by_cues([before, after]).joins[0] > 0.5) == goes_on


def test_paragraphs_within_a_piece_are_kept():
    page = f"{COLUMNS[3]}\n\n{COLUMNS[0]}\nthe bills.\n{COLUMNS[0]}\nthe costs."
    assert [text[-10:] for text in by_cues([page]).text.split("\n\n")] == [
        "he autumn.",
        "the bills.",
        "the costs.",
    ]


def test_the_model_is_asked_in_proportion_to_the_length():
    def asked(count):
        chance, questions = random.Random(0), []
        pieces = [f"{chance.choice(COLUMNS)} item {index} of" for index in range(count)]
        stitch(pieces, [], False, "en", lambda pairs: questions.extend(pairs) or indifferent(pairs))
        return len(questions)

    assert 0 < asked(600) < 4 * asked(200)


PIECES = st.sampled_from([*COLUMNS, CAPTION, FOOTNOTE, "", " ", "-", "2 Method", "x = 1", "\ud800"])


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(PIECES | st.text("aAbB .,-\n(“"), max_size=9), st.randoms(), st.booleans())
def test_every_piece_is_accounted_for_and_no_letter_of_the_body_is_lost(pieces, chance, boxed):
    corners = [(chance.randrange(3), chance.random(), chance.random()) for _ in pieces]
    boxes = [Box(page, x, y, x + 0.3, y + 0.1) for page, x, y in corners]
    result = stitch(pieces, boxes if boxed else [], False, "en", indifferent)
    assert sorted(result.order) == list(range(len(pieces)))
    assert result.sentences == [pieces[index] for index in result.order]
    assert len(result.joins) == max(len(pieces) - 1, 0)
    body = "".join(piece for index, piece in enumerate(pieces) if index not in result.aside)
    assert not Counter(re.findall("[a-z]", body)) - Counter(result.text)


@pytest.mark.parametrize(
    ("document", "boxes", "message"),
    [
        (["a", 3], None, "not a string"),
        (["a", "b"], [[1, 0, 0, 9, 9]], "2 lists of page"),
        (["a"], [[1, 0, None, 9, 9]], "1 lists of page"),
        ("paper.pdf", None, "pass a Path"),
        ("\f\f", None, "run OCR"),
    ],
)
def test_bad_input_says_what_is_wrong(orderer, document, boxes, message):
    with pytest.raises(DocumentError, match=message):
        orderer.stitch(document, boxes=boxes)


def test_many_keep_errors_in_place(orderer):
    first, second = orderer.stitch_many([None, ["One."]], on_error="keep")
    assert isinstance(first, DocumentError)
    assert second.to_dict() == {
        "order": [0],
        "sentences": ["One."],
        "joins": [],
        "aside": [],
        "text": "One.",
    }


def test_it_refuses_without_the_verifier(orderer, monkeypatch, tmp_path):
    monkeypatch.setenv("NAON_VERIFIER", str(tmp_path / "missing"))
    with pytest.raises(NaonError, match="can't load the verifier"):
        orderer.stitch(["One."])


@pytest.mark.slow
@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4], [3, 0, 4, 2, 1], [4, 3, 2, 1, 0]])
def test_the_real_verifier_keeps_a_right_order_and_recovers_a_shuffled_one(order):
    ask = load_verifier(DEFAULT).continuations
    result = stitch([BUDGET[index] for index in order], [], False, "en", ask)
    assert result.text == " ".join(BUDGET).replace("- ", "")


@pytest.mark.slow
def test_a_whole_text_starts_and_ends_as_a_sentence_does():
    pieces = [
        "Rivers carry sand and silt down from the hills, and they drop this load wher-",
        "14",
        "ever the current slows. Over many centuries the deposits build a wide",
        "soil is rich, such plains were among the first places to be farmed.",
        "plain on either side of the channel. Because its",
    ]
    result = stitch(pieces, [], False, "en", load_verifier(DEFAULT).continuations)
    assert (result.order, result.aside) == ([0, 1, 2, 4, 3], [1])


@pytest.mark.slow
def test_the_real_verifier_knows_a_real_hyphen():
    text = "A long-\nterm and self-\ncontained inves-\ntigation of pre-\nand post-war col-\nor."
    result = stitch([text], [], False, "en", load_verifier(DEFAULT).continuations)
    assert result.text == "A long-term and self-contained investigation of pre- and post-war color."


def test_naon_decides_between_whole_paragraphs_and_is_spared_a_long_list_in_no_doubt():
    def ordered(numbers):
        read = []

        def knowing(passages):
            for texts in passages:
                read.append(len(texts))
                own = np.array([int(text.split()[2]) for text in texts])
                yield np.tile(np.where(own[:, None] + 1 == own, 0.0, -8.0), (4, 1, 1))

        pieces = [f"It was {number} days since the boats had last come in." for number in numbers]
        order = stitch(pieces, [], False, "en", indifferent, knowing).order
        return [numbers[index] for index in order], read

    assert ordered([3, 0, 4, 2, 1]) == ([0, 1, 2, 3, 4], [5])
    assert ordered(list(range(50))) == (list(range(50)), [])
