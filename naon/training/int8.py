"""Training with int8 matrix products, which VNNI does twice as fast as bf16, four times as fp32.

Weights, gradients and the optimiser stay in fp32. Only the operands of each layer's three
products are rounded, with a scale for each row.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from naon.models.adapters import AdaptedLinear
from naon.models.bart import BartDecoder
from naon.models.transformer import Layer


def _rounded(values: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """int8 codes, and the step that they count, shared along `dim`."""
    low, high = values.amin(dim, keepdim=True), values.amax(dim, keepdim=True)
    step = high.maximum(-low).clamp_(min=1e-20) / 126
    return (values * step.reciprocal()).round_().to(torch.int8), step


class _Product(torch.autograd.Function):
    """A linear layer. `codes` and `step` are `weight`, rounded."""

    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor, codes: Tensor, step: Tensor
    ) -> Tensor:
        ctx.save_for_backward(rows, codes, step)
        row_codes, row_step = _rounded(rows, 1)
        product = torch._int_mm(row_codes, codes.t()).to(step.dtype).mul_(row_step)
        return product.mul_(step.t()).add_(bias.to(step.dtype))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (rows, codes, step), (gradient,) = ctx.saved_tensors, gradients
        # A step along the summed dimension can't wait until after the sum, so the other operand
        # takes it beforehand. That way the gradient is rounded once for both products.
        rounded, gradient_step = _rounded(gradient * step.t(), 1)
        for_rows = torch._int_mm(rounded, codes).to(step.dtype).mul_(gradient_step)
        if not ctx.needs_input_grad[1]:
            # The layer is frozen, which spares one of the three products.
            return for_rows, None, None, None, None
        columns, column_step = _rounded(rows * gradient_step, 0)
        for_weight = torch._int_mm(rounded.t(), columns).float().mul_(column_step.float())
        for_weight.mul_(step.float().reciprocal())
        return for_rows, for_weight, gradient.sum(0).float(), None, None


def _forward(linear: nn.Linear, codes: Tensor, step: Tensor, hidden: Tensor) -> Tensor:
    rows = hidden.flatten(0, -2).to(step.dtype)
    product = _Product.apply(rows, linear.weight, linear.bias, codes, step)
    if isinstance(linear, AdaptedLinear):
        into, out = linear.adapter_in.to(step.dtype), linear.adapter_out.to(step.dtype)
        product = product.addmm_(rows @ into.t(), out)
    return product.unflatten(0, hidden.shape[:-1])


def _rounded_weight(weight: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    step = (weight.abs().amax(1, keepdim=True).clamp_(min=1e-8) / 126).to(dtype)
    return (weight * step.float().reciprocal()).round_().to(torch.int8), step


class Int8Products:
    """Call it for a block in which the pretrained layers multiply in int8."""

    def __init__(self, network: nn.Module, dtype: torch.dtype) -> None:
        """`dtype` is that of the values between the products."""
        blocks = [module for module in network.modules() if isinstance(module, Layer | BartDecoder)]
        self._linears = {m for block in blocks for m in block.modules() if isinstance(m, nn.Linear)}
        self._dtype = dtype
        self._frozen: dict[nn.Linear, tuple[Tensor, Tensor]] = {
            linear: _rounded_weight(linear.weight, dtype)
            for linear in self._linears
            if isinstance(linear, AdaptedLinear)
        }

    @contextmanager
    def __call__(self) -> Iterator[None]:
        for linear in self._linears:
            rounded = self._frozen.get(linear) or _rounded_weight(
                linear.weight.detach(), self._dtype
            )
            vars(linear)["forward"] = partial(_forward, linear, *rounded)
        try:
            yield
        finally:
            for linear in self._linears:
                del linear.forward
