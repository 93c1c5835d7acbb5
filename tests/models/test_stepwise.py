from itertools import permutations

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from naon.config import ModelConfig, TransformerConfig
from naon.matching.decoders import assignment_match, greedy_match
from naon.models.bart_systems import MarkerDecoder
from naon.models.pointer import LstmPointer, RelationalPointer
from naon.models.stepwise import TopologicalSort, beam_search

SHAPE = TransformerConfig(vocab_size=8, width=16, layers=2, heads=2, ffn_width=16, max_positions=16)
CONFIG = ModelConfig("aon", SHAPE, width=16, ffn_width=16, bart_decoder=SHAPE)


def all_valid(n):
    return torch.ones(1, n, dtype=torch.bool)


def read_off(scores):
    position = scores[:, 0].log_softmax(dim=2).detach().numpy()
    assert (greedy_match(position) == assignment_match(position)).all()
    return greedy_match(position)[0].tolist()


def sort(n, logits):
    before = torch.zeros(1, n, n)
    for (i, j), logit in logits.items():
        before[0, i, j], before[0, j, i] = logit, -logit
    return TopologicalSort(CONFIG)(before, all_valid(n))


@given(st.integers(0, 1000))
def test_a_wide_enough_beam_finds_the_likeliest_permutation(seed):
    torch.manual_seed(seed)
    # The logit of a sentence depends on the sum of a table's rows, which the state must carry.
    table = 2 * torch.randn(4, 4)

    def step(age, state):
        state = [0.5 * state[0] + (age == 1).float() @ table]
        return state[0], state

    def likelihood(order):
        logits, total = table[0], 0.0
        for place, sentence in enumerate(order):
            logits = 0.5 * logits + (table[order[place - 1]] if place else 0)
            total += logits[sentence] - logits[list(order[place:])].logsumexp(0)
        return total

    found = read_off(beam_search(step, [table[None, :1]], all_valid(4), beams=24))
    assert tuple(found) == max(permutations(range(4)), key=likelihood)


@given(st.permutations(range(6)), st.lists(st.floats(1e-3, 50), min_size=15, max_size=15))
def test_without_cycles_the_sort_obeys_every_pair_however_weak(order, strengths):
    pairs = [(i, j) for place, i in enumerate(order) for j in order[place + 1 :]]
    assert read_off(sort(6, dict(zip(pairs, strengths, strict=True)))) == order


@pytest.mark.parametrize(("a", "b", "c"), list(permutations(range(3))))
@pytest.mark.parametrize("strongest", [(3.0, 2.0), (3.0, 1.0)], ids=["weakest edge", "tied edges"])
def test_a_cycle_breaks_by_score_under_any_numbering(a, b, c, strongest):
    cycle = {(a, b): strongest[0], (b, c): strongest[1], (c, a): 1.0}
    assert read_off(sort(3, cycle)) == [a, b, c]


def test_the_position_matrix_shows_how_sure_each_step_was():
    first = [sort(2, {(0, 1): logit})[0, 0, 0].softmax(0)[0] for logit in (0.1, 1.0, 9.0)]
    assert 0.5 < first[0] < first[1] < 0.99 < first[2]


@pytest.mark.parametrize("kind", [LstmPointer, RelationalPointer, MarkerDecoder])
@torch.no_grad()
def test_decoding_takes_the_steps_that_training_teaches(kind):
    torch.manual_seed(0)
    decoder, n = kind(CONFIG).eval(), 5
    for weight in decoder.parameters():
        weight.normal_(std=0.3)
    sentences, relations, tokens = (torch.randn(1, *s) for s in ((n, 16), (n, n, 17), (9, 16)))

    def encoded(order):
        if kind is MarkerDecoder:
            return torch.cat([sentences[:, order], tokens], dim=1)
        return torch.cat([sentences[:, order], relations[:, order][:, :, order].flatten(2)], dim=2)

    scores = decoder(encoded(list(range(n))), all_valid(n))
    order = read_off(scores)
    taught = decoder.teacher_forced(encoded(order), all_valid(n))[0, 0].softmax(dim=1)
    expected = 0.51 * torch.eye(n) + 0.49 * taught
    torch.testing.assert_close(scores[0, 0][:, order].exp(), expected, atol=1e-5, rtol=0)
