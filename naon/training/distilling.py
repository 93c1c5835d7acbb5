"""`--teacher`: a model learns from a better one's matrices and sentence vectors.

Many orders of a text are plausible, so the true one is a noisy target. A teacher's probabilities
say more about each document, and can be learnt from the same few texts for longer.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from naon.backends.batching import pad
from naon.backends.local.precision import choose_precision, served_modules
from naon.errors import UsageError
from naon.models.losses import imitation_loss
from naon.models.systems import Network
from naon.storage.folder import Model

TRUTH_WEIGHT = 0.25
HINT_WEIGHT = 4.0
_TEACHABLE = ("naon-joint", "naon-pairs")


class Teacher:
    """A finished model, run as it is at inference."""

    def __init__(self, model: Model, max_tokens: int, device: torch.device) -> None:
        config = model.network.config
        _check(config.system, "the teacher")
        self.width = config.transformer.width
        self._device = device
        self._tokenizer = model.manifest.sentence_tokenizer(max_tokens)
        precision = choose_precision(model, device.type)
        self._encoder = served_modules(model, precision)[0].to(device)
        self._decoder = model.network.decoder.to(device)

    @torch.no_grad()
    def read(self, documents: Sequence[Sequence[str]]) -> tuple[Tensor, Tensor]:
        """The documents' sentence vectors and score matrices."""
        batch = pad(self._tokenizer.encode(documents))
        arrays = batch.input_ids, batch.sentence_lengths
        input_ids, lengths = (torch.from_numpy(array).to(self._device) for array in arrays)
        with torch.autocast(self._device.type, enabled=False):
            vectors = self._encoder(input_ids, lengths)
            return vectors, self._decoder(vectors, lengths > 0)


class Pupil(nn.Module):
    """A network in training, with a layer that maps its sentence vectors to its teacher's."""

    def __init__(self, network: Network, teacher: Teacher) -> None:
        super().__init__()
        _check(network.config.system, "the model to train")
        self.encoder = network.encoder
        self.decoder = network.decoder
        self.hint = nn.Linear(network.config.transformer.width, teacher.width, bias=False)
        nn.init.zeros_(self.hint.weight)
        self._teacher = teacher
        self._truth_loss = network.system.loss

    def loss(
        self, input_ids: Tensor, lengths: Tensor, parts: Tensor, texts: Sequence[Sequence[str]]
    ) -> Tensor:
        """As `Network.loss`, given also the sentences, which the teacher tokenizes for itself."""
        valid = lengths > 0
        taught_vectors, taught_scores = self._teacher.read(texts)
        vectors = self.encoder(input_ids, lengths)
        scores = self.decoder(vectors, valid)
        guess = self.hint(_contrasts(vectors, valid)).float()
        misses = F.mse_loss(guess, _contrasts(taught_vectors, valid), reduction="none")
        return (
            imitation_loss(scores, taught_scores, parts)
            + TRUTH_WEIGHT * self._truth_loss(scores, parts)
            + HINT_WEIGHT * misses.mean(dim=2).sum(dim=1) / valid.sum(dim=1)
        )


def _contrasts(vectors: Tensor, valid: Tensor) -> Tensor:
    """How each sentence differs from its document's mean, which is topic, at unit scale."""
    count = valid.sum(dim=1)[:, None, None]
    vectors = vectors.float()
    centred = (vectors - vectors.sum(dim=1, keepdim=True) / count) * valid[:, :, None]
    variance = centred.square().mean(dim=2, keepdim=True).sum(dim=1, keepdim=True) / count
    return centred * (variance + 1e-6).rsqrt()


def _check(system: str, role: str) -> None:
    if system not in _TEACHABLE:
        raise UsageError(f"--teacher needs {' or '.join(_TEACHABLE)}, and {role} is {system}")
