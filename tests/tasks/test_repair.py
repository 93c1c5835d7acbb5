from concurrent.futures import Future
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from naon import Orderer
from naon.engine import Engine
from naon.matching.calibration import Calibration
from naon.storage.folder import load_model
from naon.tasks.proposing import WINDOW_SENTENCES, windows
from tiny import toy_documents

STORY = next(document for document in toy_documents(20, seed=5) if len(document) == 6)
# Each has one more word than the one before.
GROWING = ["Ann ate" + " pie" * k + "." for k in range(80)]


class Counting:
    """A back end that knows `GROWING` by its sentences' lengths, and counts what it reads."""

    hardware, batch_tokens, sentences, unlikely = "none", 4096, 0, -8

    def __init__(self, manifest):
        self.manifest = replace(manifest, calibration=Calibration(), languages=())

    def submit(self, batch):
        count, n = batch.sentence_lengths.shape
        scores, done = np.zeros((count, 4, n, n), np.float32), Future()
        for row, lengths in zip(scores, batch.sentence_lengths.astype(int), strict=True):
            k = len(lengths := lengths[lengths > 0])
            follows, places = lengths[:, None] + 1 == lengths, lengths.argsort().argsort()
            sure = [
                np.arange(k)[:, None] == places,
                lengths[:, None] < lengths,
                follows | np.diag(~follows.any(axis=1)),
                follows | np.diag(~follows.any(axis=0)),
            ]
            row[:, :k, :k] = np.where(sure, 0, self.unlikely)
            self.sentences += k
        done.set_result(scores)
        return done


@pytest.fixture(scope="module")
def backend(tiny_model):
    return Counting(load_model(tiny_model).manifest)


@pytest.fixture(scope="module")
def oracle(backend):
    return Orderer(Engine(backend=backend))


def pick(order):
    return [STORY[index] for index in order]


def page(*paragraphs):
    """Of `GROWING`, by index. A string stays as it is."""
    blocks = (p if isinstance(p, str) else " ".join(GROWING[k] for k in p) for p in paragraphs)
    return "\n\n".join(blocks) + "\n"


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


def test_a_move_below_the_least_confidence_is_only_suggested(orderer):
    # Two sentences claim the same place, which leaves the model in some doubt.
    damaged = [STORY[1], STORY[0], "Second, fox lost a cup.", STORY[2]]
    (move,) = orderer.repair(damaged, min_confidence=1).suggestions
    made = orderer.repair(damaged, min_confidence=move["confidence"])
    assert (made.moves, made.sentences[0]) == ([move], STORY[0])
    kept = orderer.repair(damaged, min_confidence=move["confidence"] + 1e-4)
    assert (kept.sentences, kept.moves, kept.suggestions) == (damaged, [], [move])
    with pytest.raises(ValueError, match="min_confidence is 0"):
        orderer.repair(damaged, min_confidence=0)


@given(st.integers(0, 400))
def test_windows_grow_linearly_and_hold_every_neighbouring_pair_away_from_their_edges(n):
    spans = windows(0, n)
    assert sum(end - start for start, end in spans) <= 2 * n
    assert all(2 <= end - start <= WINDOW_SENTENCES for start, end in spans)
    free = [range(start + (start > 0), end - (end < n)) for start, end in spans]
    assert all(any(k in some and k + 1 in some for some in free) for k in range(n - 1))


@given(st.lists(st.sampled_from(STORY), max_size=24), st.sampled_from([0.01, 0.3, 0.65]))
def test_the_moves_reported_are_those_made_and_a_second_repair_makes_none(orderer, given, least):
    result = orderer.repair(" ".join(given), min_confidence=least, verify=False)
    assert result.text == " ".join(given[index] for index in result.order)
    moved = set()
    for move in result.moves:
        run = range(move["from"], move["from"] + move.get("length", 1))
        assert result.order[move["to"] : move["to"] + len(run)] == list(run)
        assert move["confidence"] >= least
        moved.update(run)
    others = [index for index in result.order if index not in moved]
    assert others == sorted(others)
    assert orderer.repair(result.text, min_confidence=least, verify=False).text == result.text


def test_faults_that_overlap_are_mended_in_one_repair(oracle):
    given = [GROWING[k] for k in (0, 4, 1, 2, 7, 3, 5, 6, 8)]
    assert oracle.repair(given, min_confidence=0.3, verify=False).sentences == GROWING[:9]


def test_a_lone_paragraph_moves_on_less_evidence_than_one_among_many(oracle, backend, monkeypatch):
    monkeypatch.setattr(backend, "unlikely", -3)
    alone = page([1, 0, 2, 3])
    among = alone + page("", "# More", range(6)) * 30
    options = {"markdown": True, "verify": False}
    assert oracle.repair(alone, **options).text == page(range(4))
    result = oracle.repair(among, **options)
    assert (result.text, len(result.suggestions)) == (among, 1)


def test_numbered_items_are_only_suggested(oracle):
    def steps(marker, order):
        return "".join(f"{marker.format(n)} {GROWING[k]}\n" for n, k in enumerate(order, 1))

    wrong, options = (0, 3, 1, 2, 4), {"markdown": True, "verify": False}
    assert oracle.repair(steps("-", wrong), **options).text == steps("-", range(5))
    result = oracle.repair(steps("{}.", wrong), min_confidence=0.01, **options)
    assert (result.text, result.moves) == (steps("{}.", wrong), [])
    assert [(move["from"], move["to"]) for move in result.suggestions] == [(1, 3)]


@pytest.mark.parametrize("markdown", [False, True])
@pytest.mark.parametrize(
    "wrong",
    [
        ([0, 1, 5, 2, 3], [4, 6, 7], [8, 9, 10]),
        ([0, 2, 3], [4, 5, 6, 7], [8, 1, 9, 10]),
        ([0, 1, 2, 3], [8, 9, 10], [4, 5, 6, 7]),
    ],
)
def test_a_sentence_or_a_paragraph_goes_back_across_paragraphs(oracle, wrong, markdown):
    result = oracle.repair(page(*wrong), markdown=markdown, verify=False)
    assert result.text == page([0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10])


def test_nothing_leaves_its_section(oracle):
    text = page([0, 1, 3, 4], "# Next", [5, 6, 2, 7])
    assert oracle.repair(text, markdown=True, verify=False).order[:4] == [0, 1, 2, 3]


@pytest.mark.parametrize(("source", "target"), [(0, 70), (79, 3), (5, 79), (60, 0), (33, 46)])
def test_a_sentence_is_found_any_distance_from_its_place(oracle, source, target):
    given = list(GROWING)
    given.insert(target, given.pop(source))
    assert oracle.repair(given, verify=False).sentences == GROWING


def test_a_paragraph_is_found_any_distance_from_its_place(oracle):
    right = [range(k, k + 5) for k in range(0, 60, 5)]
    wrong = page(right[0], *right[2:11], right[1], right[11])
    assert oracle.repair(wrong, markdown=True, verify=False).text == page(*right)


@pytest.mark.parametrize("n", [20, 40, 80])
def test_the_sentences_read_grow_no_faster_than_the_document(oracle, backend, n):
    before = backend.sentences
    assert oracle.repair([GROWING[n - 1], *GROWING[: n - 1]], verify=False).moves
    assert backend.sentences - before <= 5 * n
