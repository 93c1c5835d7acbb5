"""Measuring a model on documents in their true order."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import torch
from scipy.stats import kendalltau
from torch import Tensor

from naon.backends.local.backend import LocalBackend
from naon.backends.protocol import Backend
from naon.corpus.passages import Passage
from naon.matching import Floats, Orders
from naon.matching.decoders import match
from naon.models.served import log_probabilities
from naon.storage.folder import Model
from naon.tasks.pipeline import Pipeline
from naon.training.optimising import autocast

Documents = Sequence[list[str]]


@dataclass(frozen=True)
class ValidationFile:
    passages: list[Passage]
    sample: list[Passage]
    """Those that are measured. The others only lend sentences, to damage these with."""


def sampled(files: Sequence[ValidationFile]) -> list[list[str]]:
    return [passage.sentences for file in files for passage in file.sample]


def observe(backend: Backend, documents: Documents) -> list[tuple[Floats, Orders]]:
    """As `Pipeline.observe`. A document that comes several times is read once."""
    distinct = dict.fromkeys(map(tuple, documents))
    seen = dict(zip(distinct, Pipeline(backend).observe([*map(list, distinct)]), strict=True))
    return [seen[tuple(sentences)] for sentences in documents]


def validation_tau(model: Model, documents: Documents, device: torch.device) -> float:
    """Mean Kendall's τ of the network in training. The pipeline hides the true order from it."""
    network = model.network.eval()

    def forward(input_ids: Tensor, sentence_lengths: Tensor) -> Tensor:
        with autocast(device):
            scores = network(input_ids, sentence_lengths)
        return log_probabilities(scores, sentence_lengths > 0)

    def tau(scores: Floats, truth: Orders) -> float:
        places = truth[0].argsort()[match(scores, network.system.matcher)[0]]
        return kendalltau(places, range(len(places))).statistic

    with closing(LocalBackend(forward, model.manifest, device, torch.get_num_threads())) as backend:
        return float(np.mean([tau(*found) for found in observe(backend, documents)]))
