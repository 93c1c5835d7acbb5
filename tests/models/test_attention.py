import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from naon.models.attention import masked, sentence_attention
from naon.models.encoders import token_layout
from naon.models.nad import sinusoids
from naon.models.quick_attention import (
    Layout,
    fused_attention,
    local_attention,
    quick_attention,
    sentence_runs,
)
from naon.models.served import log_probabilities

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def by_definition(query, key, value, sentence, across):
    logits = query.double() @ key.double().transpose(2, 3) / query.size(-1) ** 0.5
    logits += (sentence[:, None, :, None] != sentence[:, None, None, :]) * across[:, :, None, None]
    logits = logits.masked_fill(sentence[:, None, None, :] < 0, -torch.inf)
    return logits.softmax(dim=-1) @ value.double()


def plain(query, key, value, layout, across):
    return sentence_attention(query, key, value, layout.sentence, across)


@pytest.mark.parametrize(
    ("dtype", "tokens", "scale", "tolerance"),
    [
        pytest.param(torch.float32, 40, 1, 1e-5, id="fp32"),
        pytest.param(torch.float32, 900, 1, 1e-5, id="tiles of heads"),
        pytest.param(torch.float32, 1500, 1, 1e-5, id="tiles of queries"),
        pytest.param(torch.float16, 40, 1, 0.005, id="fp16"),
        pytest.param(torch.bfloat16, 40, 1, 0.05, id="bf16"),
        pytest.param(torch.bfloat16, 1100, 1, 0.05, id="bf16 in several tiles"),
        pytest.param(torch.bfloat16, 40, 200, 0.05, id="bf16 logits too large to exponentiate"),
    ],
)
@pytest.mark.parametrize("attention", [plain, quick_attention, fused_attention])
def test_sentence_attention_follows_its_definition(attention, dtype, tokens, scale, tolerance):
    torch.manual_seed(0)
    query, key, value = torch.randn(3, 2, 2, tokens, 8).to(dtype)
    sentence, _ = token_layout(torch.tensor([[5, tokens - 15, 10], [7, 20, 0]]), tokens)
    across = torch.tensor([[-2.0, 1.0], [0.5, -1.0]])
    found = attention(query * scale, key, value, Layout(sentence, 3), across)
    errors = (found - by_definition(query * scale, key, value, sentence, across)).abs()
    assert errors.transpose(1, 2)[sentence >= 0].max() < tolerance


def padded_batch(n, device, dtype):
    """Heads of the usual width, of which one stays in its sentence, and a row with padding."""
    torch.manual_seed(0)
    lengths = torch.tensor([[3] * n, [2] * (n - 1) + [0]])
    sentence = token_layout(lengths, 3 * n)[0].to(device)
    qkv = torch.randn(2, 3 * n, 3, 3, 64).to(device, dtype).requires_grad_()
    across = torch.tensor([[-2.0, 1.0, masked()]] * 2, device=device, requires_grad=True)
    return qkv, Layout(sentence, n), across


@pytest.mark.parametrize("n", [2, 15, 16, 191, 192, 256])
@pytest.mark.parametrize(
    ("device", "dtype", "tolerance"),
    [
        ("cpu", torch.float32, 1e-5),
        ("cpu", torch.float16, 0.005),
        pytest.param("cuda", torch.float32, 1e-3, marks=needs_cuda),
        pytest.param("cuda", torch.float16, 0.005, marks=needs_cuda),
        pytest.param("cuda", torch.bfloat16, 0.04, marks=needs_cuda),
    ],
)
def test_fused_attention_and_its_gradients_follow_the_definition(device, dtype, tolerance, n):
    qkv, layout, across = padded_batch(n, device, dtype)
    parts, real = qkv.permute(2, 0, 3, 1, 4), (layout.sentence >= 0)[:, None, :, None]
    found = fused_attention(*parts, layout, across) * real
    expected = by_definition(*parts, layout.sentence, across) * real
    ours, true = (
        [output, *torch.autograd.grad(output.square().sum(), [qkv, across], retain_graph=True)]
        for output in (found.double(), expected)
    )
    for one, other in zip(ours, true, strict=True):
        assert (one - other).abs().max() < tolerance * other.abs().max()


@needs_cuda
@pytest.mark.parametrize(
    ("n", "kernel"),
    [
        (12, SDPBackend.FLASH_ATTENTION),
        (191, SDPBackend.FLASH_ATTENTION),
        (256, SDPBackend.EFFICIENT_ATTENTION),
    ],
)
def test_a_gpu_attends_with_a_kernel_of_linear_memory(n, kernel):
    qkv, layout, across = padded_batch(n, "cuda", torch.float16)
    with torch.no_grad(), sdpa_kernel(kernel):
        assert quick_attention(*qkv.permute(2, 0, 3, 1, 4), layout, across).isfinite().all()


@pytest.mark.filterwarnings(r"ignore:.*torch\.jit")
def test_fused_attention_is_the_same_scripted():
    qkv, layout, across = padded_batch(5, "cpu", torch.float32)
    inputs = (*qkv.permute(2, 0, 3, 1, 4), layout, across)
    assert torch.equal(torch.jit.script(fused_attention)(*inputs), fused_attention(*inputs))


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
