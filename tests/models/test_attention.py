import pytest
import torch

from naon.models.attention import sentence_attention
from naon.models.encoders import token_layout
from naon.models.nad import sinusoids
from naon.models.quick_attention import local_attention, quick_attention, sentence_runs
from naon.models.served import log_probabilities


def by_definition(query, key, value, sentence, across):
    logits = query.double() @ key.double().transpose(2, 3) / query.size(-1) ** 0.5
    logits += (sentence[:, None, :, None] != sentence[:, None, None, :]) * across[:, :, None, None]
    logits = logits.masked_fill(sentence[:, None, None, :] < 0, -torch.inf)
    return logits.softmax(dim=-1) @ value.double()


@pytest.mark.parametrize(
    ("dtype", "tokens", "scale", "tolerance"),
    [
        pytest.param(torch.float32, 40, 1, 1e-5, id="fp32"),
        pytest.param(torch.float32, 200, 1, 1e-5, id="a document at a time"),
        pytest.param(torch.float32, 2100, 1, 1e-5, id="tiles of heads and queries"),
        pytest.param(torch.float32, 1500, 1, 1e-5, id="tiles of queries"),
        pytest.param(torch.bfloat16, 40, 1, 0.05, id="bf16"),
        pytest.param(torch.bfloat16, 1100, 1, 0.05, id="bf16 in several tiles"),
        pytest.param(torch.bfloat16, 40, 200, 0.05, id="bf16 logits too large to exponentiate"),
    ],
)
@pytest.mark.parametrize("attention", [sentence_attention, quick_attention])
def test_sentence_attention_follows_its_definition(attention, dtype, tokens, scale, tolerance):
    torch.manual_seed(0)
    query, key, value = torch.randn(3, 2, 2, tokens, 8).to(dtype)
    sentence, _ = token_layout(torch.tensor([[5, tokens - 15, 10], [7, 20, 0]]), tokens)
    across = torch.tensor([[-2.0, 1.0], [0.5, -1.0]])
    with torch.no_grad():
        found = attention(query * scale, key, value, sentence, across)
    errors = (found - by_definition(query * scale, key, value, sentence, across)).abs()
    assert errors.transpose(1, 2)[sentence >= 0].max() < tolerance


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.05)])
def test_local_attention_is_attention_with_other_sentences_masked(dtype, tolerance):
    torch.manual_seed(0)
    qkv = torch.randn(4, 100, 3, 2, 8).to(dtype)
    lengths = torch.tensor([[100, 0, 0], [100, 0, 0], [5, 60, 10], [1, 98, 1]])
    sentence, _ = token_layout(lengths, 100)
    runs = sentence_runs(sentence)
    assert runs == [100, 100, 5, 60, 10, 25, 1, 98, 1]
    found = local_attention(qkv, runs)
    expected = by_definition(*qkv.permute(2, 0, 3, 1, 4), sentence, torch.full((4, 2), -1e9))
    assert (found - expected.transpose(1, 2))[sentence >= 0].abs().max() < tolerance


def test_positions_restart_in_each_sentence():
    sentence, position = token_layout(torch.tensor([[2, 3, 0]]), 7)
    assert sentence.tolist() == [[0, 0, 1, 1, 1, -1, -1]]
    assert position.tolist() == [[0, 1, 0, 1, 2, 0, 0]]


def test_sinusoids_are_equations_7_and_8():
    angles = torch.tensor([3.0, 3 / 100])
    expected = [angles[0].sin(), angles[0].cos(), angles[1].sin(), angles[1].cos()]
    torch.testing.assert_close(sinusoids(torch.tensor(3), 4), torch.stack(expected))


def test_sure_positions_imply_the_pair_matrices():
    order = [2, 0, 1]
    pointer = 30.0 * torch.eye(3)[order][None, None]
    _, before, successor, predecessor = log_probabilities(pointer, torch.ones(1, 3).bool())[0].exp()
    assert (before > 0.99).int().tolist() == [[0, 1, 0], [0, 0, 0], [1, 1, 0]]
    assert successor.argmax(dim=1).tolist() == [1, 1, 0]
    assert predecessor.argmax(dim=0).tolist() == [2, 0, 2]
