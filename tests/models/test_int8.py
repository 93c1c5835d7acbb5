import pytest
import torch

from naon.backends.local.cpu import cpu_is_x86, int8_weight_bits
from naon.models.int8 import Int8FeedForward, Int8Linear
from naon.models.transformer import FeedForward

pytestmark = pytest.mark.skipif(not cpu_is_x86(), reason="needs x86")


@pytest.fixture(autouse=True)
def seeded_inference():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture(params=[7, 8])
def bits(request):
    if request.param > int8_weight_bits():
        pytest.skip("needs VNNI")
    return request.param


def span(rows):
    return torch.stack(rows.aminmax(dim=0))


def error(found, exact):
    return ((found - exact).norm() / (exact - exact.mean(dim=0)).norm()).item()


def test_a_linear_layer_survives_a_huge_off_centre_channel(bits):
    linear, rows = torch.nn.Linear(64, 32), torch.randn(200, 64)
    rows[:, 3] = 10 * rows[:, 3] + 50
    rounded = Int8Linear(linear.weight, linear.bias, span(rows), torch.float32, bits)
    assert error(rounded(rows), linear(rows)) < 0.03


def test_a_feed_forward_layer_carries_channels_far_above_its_ceiling(bits):
    ffn, rows = FeedForward(64, 128), torch.randn(200, 64)
    ffn.up.bias[:2] += torch.tensor([30.0, 9.0])
    rounded = Int8FeedForward(ffn, span(rows), span(ffn.activation(ffn.up(rows))), bits)
    assert error(rounded(rows), ffn(rows)) < {7: 0.1, 8: 0.08}[bits]


def test_a_row_does_not_depend_on_its_neighbours(bits):
    ffn, rows = FeedForward(64, 128), torch.randn(200, 64)
    rounded = Int8FeedForward(ffn, span(rows), span(ffn.activation(ffn.up(rows))), bits)
    beside_huge = rounded(torch.cat([rows[:5], 100 * rows]))
    torch.testing.assert_close(beside_huge[:5], rounded(rows[:5]))
