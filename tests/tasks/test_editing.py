"""`insert`, and `order` with constraints, through the public interface."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from naon import DocumentError
from tiny import toy_documents

STORY = next(document for document in toy_documents(20, seed=5) if len(document) == 6)


def pick(order):
    return [STORY[index] for index in order]


@pytest.mark.parametrize("place", range(6))
def test_a_sentence_is_inserted_in_its_place(orderer, place):
    result = orderer.insert(" ".join(STORY[:place] + STORY[place + 1 :]), STORY[place])
    assert (result.index, result.sentences, result.text) == (place, STORY, " ".join(STORY))
    assert np.argmax(result.probabilities) == place
    assert (len(result.probabilities), sum(result.probabilities)) == (6, pytest.approx(1, abs=1e-3))


def test_inserting_keeps_the_others_order_and_takes_a_sentence_for_each_document(orderer):
    documents, sentences = [pick([3, 0]), [], STORY, STORY], [STORY[1], STORY[1], None, " "]
    first, alone, *errors = orderer.insert_many(documents, sentences, on_error="keep")
    assert [sentence for sentence in first.sentences if sentence != STORY[1]] == pick([3, 0])
    assert (alone.index, alone.probabilities) == (0, [1.0])
    assert [str(error).rpartition(" is ")[2] for error in errors] == ["null, not a string", "empty"]
    with pytest.raises(ValueError, match="one for each document"):
        list(orderer.insert_many([STORY, STORY], STORY[:1]))


@given(st.permutations(range(6)), st.sets(st.integers(0, 5)), st.sets(st.integers(0, 5)))
def test_pins_and_chains_hold_against_the_models_wish(orderer, wanted, pinned, chained):
    pins = [wanted.index(index) if index in pinned else None for index in range(6)]
    chain = [index for index in wanted if index in chained]
    result = orderer.order(STORY, pins=pins, chains=[chain], alternatives=3)
    orders = [result.order, *(other["order"] for other in result.alternatives)]
    assert len(set(map(tuple, orders))) == len(orders)
    for order in orders:
        assert all(order[pins[index]] == index for index in pinned)
        assert all(order.index(i) < order.index(j) for i, j in pairwise(chain))
    chances = [result.confidence, *(other["probability"] for other in result.alternatives)]
    assert chances == sorted(chances, reverse=True)
    assert sum(chances) <= 1.001


def test_alternatives_leave_the_order_and_its_confidence_as_they_are(orderer):
    plain, more = (orderer.order(STORY[::-1], alternatives=count) for count in (0, 2))
    assert (more.order, more.confidence) == (plain.order, pytest.approx(plain.confidence, abs=1e-3))
    assert (plain.alternatives, len(more.alternatives)) == (None, 2)
    assert len(orderer.order(STORY[:2], alternatives=5).alternatives) == 1
    assert orderer.order(STORY[:1], alternatives=5).alternatives == []


def test_the_best_candidate_is_the_order(orderer):
    candidates = [[0, 1, 2], [2, 0, 1], [1, 2, 0]]
    result = orderer.order(pick([1, 2, 0]), candidates=candidates)
    assert (result.order, result.confidence) == ([2, 0, 1], max(result.candidates))
    assert sum(result.candidates) == pytest.approx(1, abs=1e-3)
    held = orderer.order(pick([1, 2, 0]), candidates=candidates, keep_first=True)
    assert (held.order, held.candidates) == ([0, 1, 2], [1, 0, 0])


def test_each_document_brings_its_own_constraints(orderer):
    results = orderer.order_many([STORY[:3]] * 3, pins=[None, [2, None, None], np.array([1, 2, 0])])
    assert [result.order.index(0) for result in results] == [0, 2, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pins": [0, None]}, "2 pins for 3 sentences"),
        ({"pins": [3, None, None]}, "pins holds 3; use whole numbers from 0 to 2"),
        ({"pins": [True, None, None]}, "pins holds True"),
        ({"pins": [0, 0, None]}, "2 sentences in position 0"),
        ({"pins": "012"}, "pins must be a list"),
        ({"pins": [1, None, None], "keep_first": True}, "both kept in place and pinned"),
        ({"chains": [0, 1]}, "each of the chains must be a list"),
        ({"chains": [[0, 1], [1, 0]]}, "circle"),
        ({"candidates": [[0, 1, 1]]}, "candidate 0 is no permutation"),
        ({"candidates": []}, "from 1 to 1000 candidates"),
        ({"candidates": [[1, 0, 2]], "chains": [[0, 1]]}, "no candidate meets"),
    ],
)
def test_constraints_that_cannot_be_met_say_why(orderer, options, message):
    with pytest.raises(DocumentError, match=message):
        orderer.order(STORY[:3], **options)


def test_markdown_is_ordered_within_each_paragraph_and_list(orderer):
    def page(prose, steps):
        items = "".join(f"{number}. {step}\n" for number, step in enumerate(steps, 1))
        return f"# {STORY[5]}\n\n{' '.join(prose)}\n\n```\n{STORY[4]}\n```\n\n{items}"

    right, wrong = page(STORY[:4], STORY[:3]), page(pick([0, 2, 1, 3]), pick([1, 0, 2]))
    ordered = orderer.order(wrong, markdown=True, max_sentences=4)
    assert (ordered.text, ordered.order) == (right, [0, 2, 1, 3, 5, 4, 6])
    with pytest.raises(DocumentError, match="over the limit of 3"):
        orderer.order(wrong, markdown=True, max_sentences=3)
