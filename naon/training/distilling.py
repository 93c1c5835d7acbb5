"""`--teacher`: a model learns from a better one's matrices and sentence vectors.

Many orders of a text are plausible, so the true one is a noisy target. A teacher's probabilities
say more about each document, and can be learnt from the same few texts for longer.
"""

import hashlib
import json
import os
from collections.abc import Collection, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F

from naon.backends.batching import pad
from naon.backends.local.precision import choose_precision, served_modules
from naon.errors import UsageError
from naon.models.attention import masked
from naon.models.losses import imitation_loss
from naon.models.systems import Network
from naon.storage.folder import Model
from naon.text.language import language_of

TRUTH_WEIGHT = 0.25
HINT_WEIGHT = 4.0
_TEACHABLE = ("naon-joint", "naon-pairs")


class Teacher:
    """A finished model, run as it is at inference."""

    def __init__(
        self, model: Model, max_tokens: int, device: torch.device, cache: str | None = None
    ) -> None:
        config = model.network.config
        _check(config.system, "the teacher")
        self.width = config.transformer.width
        self.languages = set(model.languages)
        self._device = device
        self._tokenizer = model.manifest.sentence_tokenizer(max_tokens)
        precision = choose_precision(model, device.type)
        self._encoder = served_modules(model, precision)[0].to(device)
        self._decoder = model.network.decoder.to(device)
        self._cache = Path(cache, model.manifest.fingerprint) if cache else None
        if self._cache:
            self._cache.mkdir(parents=True, exist_ok=True)

    def read(self, documents: Sequence[Sequence[str]], size: int) -> tuple[Tensor, Tensor]:
        """The documents' sentence vectors and score matrices, padded to `size` sentences."""
        paths = list(map(self._path, documents))
        answers = {row: load_file(path) for row, path in enumerate(paths) if path and path.exists()}
        if unread := {row: text for row, text in enumerate(documents) if row not in answers}:
            for row, vectors, scores in zip(unread, *self._run([*unread.values()]), strict=True):
                n = len(documents[row])
                answers[row] = {"vectors": vectors[:n], "scores": scores[:, :n, :n]}
                if path := paths[row]:
                    # Another run may be writing the same answer.
                    own = path.with_suffix(f".{os.getpid()}")
                    save_file({k: part.cpu().contiguous() for k, part in answers[row].items()}, own)
                    own.replace(path)
        vectors = torch.zeros([len(documents), size, self.width], device=self._device)
        scores = torch.full([len(documents), 4, size, size], masked(), device=self._device)
        for row, found in answers.items():
            n = len(documents[row])
            vectors[row, :n], scores[row, :, :n, :n] = found["vectors"], found["scores"]
        return vectors, scores

    def _path(self, document: Sequence[str]) -> Path | None:
        name = hashlib.sha256(json.dumps(document).encode()).hexdigest()[:32]
        return self._cache / f"{name}.safetensors" if self._cache else None

    @torch.no_grad()
    def _run(self, documents: Sequence[Sequence[str]]) -> tuple[Tensor, Tensor]:
        batch = pad(self._tokenizer.encode(documents))
        arrays = batch.input_ids, batch.sentence_lengths
        input_ids, lengths = (torch.from_numpy(array).to(self._device) for array in arrays)
        with torch.autocast(self._device.type, enabled=False):
            vectors = self._encoder(input_ids, lengths)
            return vectors, self._decoder(vectors, lengths > 0)


class Pupil(nn.Module):
    """A network in training, with a layer that maps its sentence vectors to its teacher's.

    `languages` are those that it is trained on.
    """

    def __init__(self, network: Network, teacher: Teacher, languages: Collection[str]) -> None:
        super().__init__()
        _check(network.config.system, "the model to train")
        self.encoder = network.encoder
        self.decoder = network.decoder
        self.hint = nn.Linear(network.config.transformer.width, teacher.width, bias=False)
        nn.init.zeros_(self.hint.weight)
        self._teacher = teacher
        self._knows_all = not teacher.languages or teacher.languages.issuperset(languages)
        self._truth_loss = network.system.loss

    def loss(
        self, input_ids: Tensor, lengths: Tensor, parts: Tensor, texts: Sequence[Sequence[str]]
    ) -> Tensor:
        """As `Network.loss`, given also the sentences, which the teacher tokenizes for itself.

        It isn't asked about a document that is spliced from several texts, whose seams are known,
        or about one that may be in a language that it lacks.
        """
        vectors = self.encoder(input_ids, lengths)
        scores = self.decoder(vectors, lengths > 0)
        losses = self._truth_loss(scores, parts)
        whole = (parts.amax(dim=1) == 1).nonzero()[:, 0].tolist()
        rows = [row for row in whole if self._can_teach(texts[row])]
        if not rows:
            return losses
        taught_vectors, taught_scores = self._teacher.read([texts[r] for r in rows], parts.size(1))
        asked = torch.tensor(rows, device=losses.device)
        vectors, scores, valid = vectors[asked], scores[asked], parts[asked] > 0
        guess = self.hint(_contrasts(vectors, valid)).float()
        misses = F.mse_loss(guess, _contrasts(taught_vectors, valid), reduction="none")
        hints = misses.mean(dim=2).sum(dim=1) / valid.sum(dim=1)
        imitation = imitation_loss(scores, taught_scores, parts[asked]) + HINT_WEIGHT * hints
        return losses.index_put((asked,), imitation + TRUTH_WEIGHT * losses[asked])

    def _can_teach(self, text: Sequence[str]) -> bool:
        return self._knows_all or language_of(text) in self._teacher.languages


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
