import pytest
import torch

from naon.config import TransformerConfig
from naon.models.adapters import add_adapters
from naon.models.transformer import Layer
from naon.training.int8 import Int8Products


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("adapted", [False, True])
def test_outputs_and_gradients_are_close_to_exact(dtype, adapted):
    torch.manual_seed(0)
    layer = Layer(TransformerConfig(64, 64, 1, 2, 128, 32), dropout=0.0)
    if adapted:
        add_adapters(layer, rank=4)
        for linear in (layer.ffn.up, layer.ffn.down):
            torch.nn.init.normal_(linear.adapter_out, std=0.2)
    trained = [weight for weight in layer.ffn.parameters() if weight.requires_grad]
    rows, target = torch.randn(2, 40, 64, requires_grad=True), torch.randn(2, 40, 64)

    def results():
        output = layer.ffn(rows).float()
        return output, *torch.autograd.grad(output, [rows, *trained], target)

    with Int8Products(layer, dtype)():
        rounded = results()
    for found, exact in zip(rounded, results(), strict=True):
        assert (found - exact).norm() < 0.04 * exact.norm()
    assert not torch.equal(rounded[0], results()[0])
