from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from naon import Score
from naon.scoring.judges import WINDOW_SENTENCES, windows
from naon.text.damage import Draft, shuffled
from tiny import toy_documents

STORY = next(document for document in toy_documents(20, seed=5) if len(document) == 6)


@given(st.integers(0, 500))
def test_each_transition_lies_in_exactly_one_window(n):
    spans = windows(n)
    assert [k for start, end in spans for k in range(start + 1, end)] == list(range(1, n))
    assert all(2 <= end - start <= WINDOW_SENTENCES for start, end in spans)


def test_sampled_windows_spread_over_the_document():
    starts = [start / 10_000 for start, _ in windows(10_000, most=4)]
    assert starts == pytest.approx([1 / 8, 3 / 8, 5 / 8, 7 / 8], abs=0.01)


def test_true_order_scores_high_and_its_reverse_low(orderer):
    sound, backward = orderer.score_many([STORY, STORY[::-1]])
    assert (sound.score > 0.8, sound.reason) == (True, None)
    assert (backward.score < 0.2, backward.reason) == (True, "out_of_order")


def test_training_sets_the_threshold_to_keep_unseen_text_and_drop_its_shuffles(orderer):
    sound, rng = toy_documents(100, seed=9), Random(0)
    broken = [shuffled(Draft.of(document), rng).sentences for document in sound]
    assert sum(result.score >= 0.5 for result in orderer.score_many(sound)) >= 90
    assert sum(result.score >= 0.5 for result in orderer.score_many(broken)) <= 10


def test_the_weakest_sentence_is_the_one_out_of_place(orderer):
    rotated = STORY[2:] + STORY[:2]
    assert orderer.score(rotated).weakest == 4
    text = "  ".join(rotated)
    start, end = orderer.score(text).weakest_span
    assert text[start:end] == STORY[0]


def test_a_long_sentence_is_a_repeat_however_far_from_its_first_saying(orderer):
    long = [f"{sentence} {sentence} {word}" for word in ("a", "hat") for sentence in STORY]
    once, thrice = (orderer.score(long * times).score for times in (1, 3))
    assert 0 < thrice <= 11 / 35 < once


def test_a_sentence_said_over_and_over_scores_zero(orderer):
    result = orderer.score(STORY[:1] * 30)
    assert (result.score, result.reason) == (0, "repetition")


@pytest.mark.parametrize("document", [[], ["Ann ate a pie."], "", "Ann ate a pie."])
def test_below_two_sentences_there_is_no_score(orderer, document):
    assert orderer.score(document) == Score(None, None)


def test_a_document_of_any_length_is_scored_and_a_cut_sentence_counts_once(orderer):
    document = STORY * 100
    document[windows(600)[1][0]] = "a pie " * 200
    result = orderer.score(document)
    assert 0 < result.score < 1
    assert result.truncated == 1


def test_transitions_show_where_a_text_breaks(orderer):
    result = orderer.score(STORY[2:] + STORY[:2], transitions=True)
    assert [chance > 0.5 for chance in result.transitions] == [True, True, True, False, True]
    assert result.transitions[result.weakest - 1] == min(result.transitions)
    assert orderer.score(STORY).to_dict().keys() == {"score", "weakest"}


def test_transitions_that_were_not_read_are_none(orderer):
    result = orderer.score(STORY * 10, max_windows=1, transitions=True)
    ((start, end),) = windows(60, 1)
    read = [k for k, chance in enumerate(result.transitions) if chance is not None]
    assert (len(result.transitions), read) == (59, list(range(start, end - 1)))


def test_one_sentence_has_no_transitions_and_no_outlier(orderer):
    found = orderer.score(STORY[:1], transitions=True).to_dict()
    assert found == {"score": None, "weakest": None, "transitions": [], "outlier": None}


@given(st.lists(st.text(max_size=30), min_size=2, max_size=12))
def test_any_text_gets_probabilities(orderer, sentences):
    result = orderer.score(sentences, transitions=True)
    assert all(0 <= chance <= 1 for chance in result.transitions)
    assert result.outlier in (None, *range(len(sentences)))
