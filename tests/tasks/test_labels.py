"""What `order` hides from the model, and what it keeps in place."""

import pytest

from naon.tasks.order import OrderTask
from tiny import toy_documents

STORY = next(document for document in toy_documents(20, seed=5) if len(document) == 4)
JUMBLE = [STORY[index] for index in (2, 0, 3, 1)]


def labelled(labels, sentences):
    return [f"{label} {one}" for label, one in zip(labels.split(), sentences, strict=True)]


def shown(content):
    document = OrderTask().document(content, None)
    return document.shown(0, len(document.sentences))


@pytest.mark.parametrize(
    "labels", ["1. 2. 3. 4.", "8) 9) 10) 12)", "(a) (b) (c) (d)", "P. Q. R. S.", "ii. iii. iv. v."]
)
def test_labels_that_count_upward_are_hidden_and_listed_in_the_new_order(orderer, labels):
    pieces, names = labelled(labels, JUMBLE), [label.strip("().") for label in labels.split()]
    for content in (pieces, "\n".join(pieces), " ".join(pieces)):
        assert shown(content) == JUMBLE
        result = orderer.order(content)
        assert result.sentences == [pieces[index] for index in (1, 3, 0, 2)]
        assert result.to_dict()["labels"] == [names[index] for index in (1, 3, 0, 2)]
        assert result.confidence == pytest.approx(orderer.order(JUMBLE).confidence, abs=1e-3)


@pytest.mark.parametrize(
    "pieces",
    [
        labelled("3. 1. 4. 2.", JUMBLE),
        labelled("1. (b) 3. (d)", JUMBLE),
        labelled("1914. 1915. 1916. 1917.", JUMBLE),
        labelled("410. 476. 800. 962.", JUMBLE),
        ["A. Lincoln spoke.", "B. Franklin replied.", "C. Darwin listened."],
        ["1. Ann ran.", "Bob sat.", "Cat ate.", "2. Dan hid."],
    ],
)
def test_labels_out_of_order_years_and_initials_stay(orderer, pieces):
    assert shown(pieces) == pieces
    assert "labels" not in orderer.order(pieces).to_dict()


@pytest.mark.parametrize("markdown", [False, True])
@pytest.mark.parametrize("labels", ["1. 2. 3. 4.", "(a) (b) (c) (d)"])
def test_a_list_still_counts_upward_under_its_lead_in(orderer, labels, markdown):
    given, right = ("\n".join(["Sort these:", *labelled(labels, one)]) for one in (JUMBLE, STORY))
    result = orderer.order(given, markdown=markdown)
    assert result.text == right
    assert result.labels == [labels.split()[index].strip("().") for index in (1, 3, 0, 2)]


def test_an_exams_letters_go_with_their_sentences_and_its_options_can_be_weighed(orderer):
    text = "\n".join(labelled("P. Q. R. S.", JUMBLE))
    result = orderer.order(text, candidates=[[0, 1, 2, 3], [1, 3, 0, 2]])
    assert result.text == "\n".join(labelled("Q. S. P. R.", STORY))


@pytest.mark.parametrize(
    "form",
    ["{}.", "({})", "{} - ", "{}- ", "{}.\t", "{}\t", "[{}] ", "({}). ", "**{}.** ", "Step {}: "],
)
def test_labels_are_found_as_people_type_them(form):
    assert shown("\n".join(form.format(k) + one for k, one in enumerate(JUMBLE, 1))) == JUMBLE


@pytest.mark.parametrize("labels", ["S1. S2. S3. S4.", "① ② ③ ④", "α) β) γ) δ)", "A- B- C- D-"])
def test_other_series_are_hidden_too(labels):
    assert shown("\n".join(labelled(labels, JUMBLE))) == JUMBLE


@pytest.mark.parametrize("form", [list, "\n".join])
@pytest.mark.parametrize("labels", ["S1: P: Q: R: S: S6:", "1. (P) (Q) (R) (S) 6."])
def test_an_exam_may_number_its_given_opening_and_ending(labels, form):
    pieces = labelled(labels, ["It began.", *JUMBLE, "It ended."])
    assert shown(form(pieces)) == [pieces[0], *JUMBLE, pieces[-1]]
    assert OrderTask().document("\n".join(pieces), None).constraints.keep_last


def test_an_item_of_several_sentences_moves_whole(orderer):
    result = orderer.order(f"1. {STORY[2]} {STORY[3]}\n2. {STORY[0]}\n3. {STORY[1]}")
    assert result.text == f"1. {STORY[0]}\n2. {STORY[1]}\n3. {STORY[2]} {STORY[3]}"


@pytest.mark.parametrize("markdown", [False, True])
@pytest.mark.parametrize("end", [":", ""])
def test_a_last_sentence_that_leads_on_or_has_no_stop_stays_last(orderer, end, markdown):
    last = STORY[0][:-1] + end
    result = orderer.order(" ".join([STORY[2], STORY[1], last]), markdown=markdown)
    assert result.text == " ".join([STORY[1], STORY[2], last])


@pytest.mark.parametrize("form", [list, "\n".join, lambda own: "- " + "\n- ".join(own)])
def test_that_is_not_so_for_a_list_of_sentences_lines_or_items(form):
    document = OrderTask().document(form(["Ann ran.", "Bob sat.", "Cat ate"]), None)
    assert len(document.sentences) == 3
    assert not document.constraints.keep_last


def test_the_marks_of_a_quoted_mail_stay_at_the_start_of_their_lines(orderer):
    given, right = (f"Ann wrote:\n> {one[0]}\n> {' '.join(one[1:])}" for one in (JUMBLE, STORY))
    assert orderer.order(given).text == right
