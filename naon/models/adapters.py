"""Low-rank adapters (Hu et al. 2021): a small learned change to each frozen linear layer."""

from typing import Any

import torch
from torch import Tensor, nn


class AdaptedLinear(nn.Linear):
    """A linear layer whose weight counts as `weight + adapter_out.T @ adapter_in`."""

    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__(frozen.in_features, frozen.out_features, device="meta")
        self.weight, self.bias = frozen.weight, frozen.bias
        self.adapter_in = nn.Parameter(torch.empty(rank, self.in_features))
        self.adapter_out = nn.Parameter(torch.zeros(rank, self.out_features))
        nn.init.normal_(self.adapter_in, std=self.in_features**-0.5)

    def forward(self, hidden: Tensor) -> Tensor:
        return super().forward(hidden) + hidden @ self.adapter_in.T @ self.adapter_out

    def merged(self) -> nn.Linear:
        return merged_linear(self, self.weight.detach().clone())


@torch.no_grad()
def merged_linear(adapted: Any, frozen: Tensor) -> nn.Linear:
    """A plain layer, in `frozen`'s memory."""
    linear = nn.Linear(frozen.size(1), frozen.size(0), device="meta")
    linear.weight = nn.Parameter(frozen.addmm_(adapted.adapter_out.T, adapted.adapter_in))
    linear.bias = nn.Parameter(adapted.bias.detach())
    return linear


def is_adapter(parameter: str) -> bool:
    return parameter.endswith(("adapter_in", "adapter_out"))


def add_adapters(transformer: nn.Module, rank: int) -> None:
    """Freeze the pretrained weights, and give each linear layer an adapter that starts at zero."""
    transformer.requires_grad_(False)
    for name, module in list(transformer.named_modules()):
        if isinstance(module, nn.Linear):
            transformer.set_submodule(name, AdaptedLinear(module, rank))


def merge_adapters(network: nn.Module) -> None:
    """Leave plain layers that compute the same, and so run as quickly as any."""
    for name in [name for name, part in network.named_modules() if hasattr(part, "adapter_in")]:
        adapted: Any = network.get_submodule(name)
        network.set_submodule(name, adapted.merged())
