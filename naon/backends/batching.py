"""Documents of similar length → padded batches, under a token budget."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from naon.text.tokenizing import Tokens

MAX_BATCH_DOCUMENTS = 256
# The decoder holds a vector for each pair of sentences, however short they are.
MAX_BATCH_PAIRS = 256 * 256


@dataclass(frozen=True)
class Batch:
    """The tensors that every back end takes; `naon.models.encoders` describes them."""

    input_ids: NDArray[np.int32]
    sentence_lengths: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.input_ids)


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def pad(documents: Sequence[Tokens], multiple: int = 8) -> Batch:
    """Token counts go up to a multiple, since kernels are compiled and cached by shape."""
    tokens = round_up(max(document.length for document in documents), multiple)
    sentences = max(len(document.sentences) for document in documents)
    input_ids = np.zeros((len(documents), tokens), np.int32)
    lengths = np.zeros((len(documents), sentences), np.int32)
    for row, document in enumerate(documents):
        ids = array("i")
        for sentence in document.sentences:
            ids.extend(sentence)
        input_ids[row, : len(ids)] = ids
        lengths[row, : len(document.sentences)] = list(map(len, document.sentences))
    return Batch(input_ids, lengths)


def group_by_length(documents: Sequence[Tokens], budget: int) -> Iterator[list[int]]:
    """Indices of documents that pad to at most `budget` tokens; a longer one goes alone."""
    lengths = [document.length for document in documents]
    group: list[int] = []
    most = 0
    for index in sorted(range(len(documents)), key=lengths.__getitem__):
        sentences = len(documents[index].sentences)
        rows = len(group) + 1
        if group and (
            rows * lengths[index] > budget
            or rows * max(most, sentences) ** 2 > MAX_BATCH_PAIRS
            or rows > MAX_BATCH_DOCUMENTS
            # Among few documents, neighbours in length can be far apart.
            or lengths[index] > 1.25 * lengths[group[0]] + 16
        ):
            yield group
            group, most = [], 0
        group.append(index)
        most = max(most, sentences)
    if group:
        yield group
