"""One optimiser step: parameter groups, the schedule and mixed precision."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from naon.backends.local.cpu import cpu_has_bf16, cpu_has_vnni
from naon.errors import NaonError
from naon.models.adapters import is_adapter
from naon.models.systems import Network
from naon.training.distilling import Pupil
from naon.training.int8 import Int8Products
from naon.training.mixture import MicroBatch
from naon.training.settings import TrainingSettings

WARMUP_STEPS = 40
# An attention bias is one number for a whole head, and must travel whole units.
ACROSS_SPEEDUP = 25
# An adapter moves its layer in few directions, so it takes longer steps.
ADAPTER_SPEEDUP = 10


def autocast(device: torch.device) -> torch.autocast:
    """bf16 where the hardware has it, fp16 on older GPUs, and fp32 on other CPUs."""
    if device.type == "cpu":
        return torch.autocast("cpu", torch.bfloat16, enabled=cpu_has_bf16())
    native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast("cuda", torch.bfloat16 if native else torch.float16)


def schedule(step: int, done: float, decay_share: float) -> float:
    """The share of the full learning rate: warm up, hold, then fall linearly to the end."""
    warm = max((step + 1) / WARMUP_STEPS, done / 0.1)
    return max(0.0, min(1.0, warm, (1 - done) / max(decay_share, 1e-9)))


def _peak_lr(name: str, settings: TrainingSettings) -> float:
    if name.startswith("encoder.across"):
        return ACROSS_SPEEDUP * settings.head_lr
    if is_adapter(name):
        return ADAPTER_SPEEDUP * settings.lr
    pretrained = name.startswith("encoder.transformer.") or ".pretrained." in name
    return settings.lr if pretrained else settings.head_lr


class Stepper:
    def __init__(
        self, network: Network | Pupil, settings: TrainingSettings, device: torch.device
    ) -> None:
        self._network = network
        self._device = device
        int8 = settings.int8 and device.type == "cpu" and cpu_has_vnni()
        if settings.int8 and not int8:
            logging.getLogger("naon").warning(
                "--int8 is quicker only on a CPU with AVX-512 VNNI; training without it"
            )
        between = torch.bfloat16 if cpu_has_bf16() else torch.float32
        self.products = Int8Products(network, between) if int8 else nullcontext
        self.trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
        groups: dict[tuple[float, float], list[nn.Parameter]] = {}
        for name, parameter in self.trained.items():
            decay = settings.weight_decay if parameter.dim() == 2 else 0.0
            groups.setdefault((_peak_lr(name, settings), decay), []).append(parameter)
        self.optimizer = torch.optim.AdamW(
            [
                {"params": params, "peak_lr": lr, "weight_decay": decay}
                for (lr, decay), params in groups.items()
            ],
            betas=(0.9, 0.98),
            fused=True,
        )
        half = autocast(device).fast_dtype == torch.float16
        self._scaler = torch.amp.GradScaler(device.type, enabled=half)

    def step(self, pieces: Sequence[MicroBatch], rate: float) -> float:
        """Learn from the pieces at this share of the learning rate; gives their mean loss."""
        self._network.train()
        documents = sum(len(piece.batch) for piece in pieces)
        total = torch.zeros((), device=self._device)
        with self.products():
            for piece in pieces:
                loss = self._losses(piece).sum() / documents
                self._scaler.scale(loss).backward()
                total += loss.detach()
        if not total.isfinite():
            raise NaonError("the loss is no longer finite; train again with a lower --lr")
        self._scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_lr"] * rate
        self._scaler.step(self.optimizer)
        self._scaler.update()
        self.optimizer.zero_grad()
        return total.item()

    def _losses(self, piece: MicroBatch) -> Tensor:
        arrays = piece.batch.input_ids, piece.batch.sentence_lengths, piece.parts
        ids, lengths, parts = (torch.from_numpy(array).to(self._device) for array in arrays)
        with autocast(self._device):
            if isinstance(self._network, Pupil):
                return self._network.loss(ids, lengths, parts, piece.texts)
            return self._network.loss(ids, lengths, parts)
