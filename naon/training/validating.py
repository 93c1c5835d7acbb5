"""Measuring and calibrating a model on documents in their true order."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from random import Random

import numpy as np
import torch
from scipy.stats import kendalltau
from torch import Tensor

from naon.backends.local.backend import LocalBackend
from naon.backends.protocol import Backend
from naon.errors import DocumentError
from naon.manifest import Manifest
from naon.matching import Floats, Orders
from naon.matching.calibration import (
    Calibration,
    confidence_features,
    fit_logistic,
    renumber,
    transition_features,
)
from naon.matching.decoders import match
from naon.models.served import log_probabilities
from naon.storage.folder import Model
from naon.tasks.pipeline import Pipeline
from naon.tasks.score import windows
from naon.tasks.task import Excerpt, WholeDocumentTask, given_orders
from naon.text.document import Document
from naon.training.optimising import autocast

Documents = Sequence[list[str]]


@dataclass(frozen=True, kw_only=True)
class _Observing(WholeDocumentTask[Floats]):
    look: Callable[[Floats, Orders], Iterable[Floats]]

    def decode(
        self, manifest: Manifest, scores: Floats, excerpts: list[Excerpt]
    ) -> Iterable[Floats]:
        return self.look(scores, given_orders(excerpts))


def _observe(
    backend: Backend, documents: Documents, look: Callable[[Floats, Orders], Iterable[Floats]]
) -> list[Floats]:
    """What `look(scores, given orders)` sees in each document."""
    tagged, seen = (Document(sentences, None) for sentences in documents), []
    for _, result in Pipeline(backend).run(_Observing(look=look), tagged):
        if isinstance(result, DocumentError):
            raise result
        seen.append(result)
    return seen


def validation_tau(model: Model, documents: Documents, device: torch.device) -> float:
    """Mean Kendall's τ of the network in training. The pipeline hides the true order from it."""
    network = model.network.eval()

    def forward(input_ids: Tensor, sentence_lengths: Tensor) -> Tensor:
        with autocast(device):
            scores = network(input_ids, sentence_lengths)
        return log_probabilities(scores, sentence_lengths > 0)

    def taus(scores: Floats, truth: Orders) -> Floats:
        places = np.take_along_axis(truth.argsort(axis=1), match(scores, network.system.matcher), 1)
        return np.array([kendalltau(row, range(len(row))).statistic for row in places])

    with closing(LocalBackend(forward, model.manifest, device, torch.get_num_threads())) as backend:
        return float(np.mean(_observe(backend, documents, taus)))


def calibrate(backend: Backend, documents: Documents, prior: Calibration) -> Calibration:
    """Fit `confidence` and `score` to these documents."""

    def confidence_rows(scores: Floats, truth: Orders) -> Floats:
        orders = match(scores, backend.manifest.decoder)
        return np.column_stack([confidence_features(scores, orders), (orders == truth).all(axis=1)])

    rng = np.random.default_rng(0)

    def transition_rows(scores: Floats, truth: Orders) -> Floats:
        # The model is blind to input order, so one pass scores any shuffle too.
        places = np.tile(np.arange(truth.shape[1]), (len(truth), 1))
        rows = []
        for given in (places, rng.permuted(places, axis=1)):
            features = transition_features(renumber(scores, np.take_along_axis(truth, given, 1)))
            rows.append(np.dstack([features, np.diff(given, axis=1) == 1]))
        return np.concatenate(rows, axis=1)

    whole = np.stack(_observe(backend, documents, confidence_rows))
    picker = Random(0)
    spans = (picker.choice(windows(len(document))) for document in documents)
    parts = [document[start:end] for document, (start, end) in zip(documents, spans, strict=True)]
    links = np.concatenate(_observe(backend, parts, transition_rows))
    return Calibration(
        confidence=fit_logistic(whole[:, :-1], whole[:, -1], prior.confidence),
        transition=fit_logistic(links[:, :-1], links[:, -1], prior.transition),
    )
