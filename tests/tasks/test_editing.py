"""`repair`, `insert`, and `order` with constraints, through the public interface."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from naon import DocumentError
from naon.tasks.repair import WINDOW_SENTENCES, repair_windows
from tiny import toy_documents

STORY = next(document for document in toy_documents(20, seed=5) if len(document) == 6)


def pick(order):
    return [STORY[index] for index in order]


def test_correct_text_comes_back_the_same_to_the_byte(orderer):
    text = f" {STORY[0]}  {STORY[1]}\r\n\r\n\t{' '.join(STORY[2:])}\n"
    result = orderer.repair(text)
    assert (result.text, result.moves, result.order) == (text, [], list(range(6)))


@pytest.mark.parametrize(
    ("given", "move"),
    [
        ([0, 2, 3, 4, 1, 5], {"from": 4, "to": 1}),
        ([4, 0, 1, 2, 3, 5], {"from": 0, "to": 4}),
        ([0, 3, 4, 5, 1, 2], {"from": 4, "to": 1, "length": 2}),
    ],
)
def test_a_moved_sentence_or_block_is_put_back_and_reported(orderer, given, move):
    result = orderer.repair(pick(given))
    assert result.sentences == STORY
    (found,) = result.moves
    assert 0.5 < found.pop("confidence") <= 1
    assert found == move


def test_two_faults_apart_are_both_mended(orderer):
    assert orderer.repair(pick([1, 0, 2, 3, 5, 4]), min_confidence=0.3).sentences == STORY


def test_a_move_below_the_least_confidence_is_not_made(orderer):
    # Two sentences claim the same place, which leaves the model in some doubt.
    damaged = [STORY[0], STORY[1], "Second, fox lost a cup.", STORY[2]]
    (move,) = orderer.repair(damaged, min_confidence=1e-4).moves
    assert move["confidence"] < 1
    assert orderer.repair(damaged, min_confidence=move["confidence"]).moves == [move]
    assert orderer.repair(damaged, min_confidence=move["confidence"] + 1e-4).moves == []
    with pytest.raises(ValueError, match="min_confidence is 0"):
        orderer.repair(damaged, min_confidence=0)


@given(st.integers(0, 400))
def test_windows_grow_linearly_and_hold_every_neighbouring_pair_away_from_their_edges(n):
    spans = repair_windows(n)
    assert sum(end - start for start, end in spans) <= 2 * n
    assert all(2 <= end - start <= WINDOW_SENTENCES for start, end in spans)
    free = [range(start + (start > 0), end - (end < n)) for start, end in spans]
    assert all(any(k in some and k + 1 in some for some in free) for k in range(n - 1))


@given(st.lists(st.sampled_from(STORY), max_size=40))
def test_the_moves_reported_are_the_moves_made(orderer, sentences):
    result = orderer.repair(" ".join(sentences), min_confidence=0.05)
    order = list(range(len(sentences)))
    for move in result.moves:
        run = slice(move["from"], move["from"] + move.get("length", 1))
        block, order[run] = order[run], []
        order[move["to"] : move["to"]] = block
    assert result.order == order
    assert result.text == " ".join(sentences[index] for index in order)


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
    assert orderer.repair(wrong, markdown=True, min_confidence=0.3).text == right
    assert orderer.repair(right, markdown=True).text == right
    with pytest.raises(DocumentError, match="over the limit of 3"):
        orderer.order(wrong, markdown=True, max_sentences=3)
