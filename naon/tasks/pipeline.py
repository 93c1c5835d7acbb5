"""Requests → score matrices → results, lazily and in input order.

Requests are taken a window at a time. A window is tokenized, sorted by length and handed to the
back end in batches; the next window is prepared while those run.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from naon.backends.batching import group_by_length, pad
from naon.backends.protocol import Backend, BatchError
from naon.errors import DocumentError
from naon.matching import Floats, Orders
from naon.text.tokenizing import Tokens, normalise

# A window starts small, so that the first result comes soon, and doubles up to this size.
FIRST_WINDOW_CHARACTERS = 4_000
MAX_WINDOW_CHARACTERS = 1_000_000
# Every request counts for this much at least, which bounds a window of empty ones.
_REQUEST_CHARACTERS = 200

Tag = TypeVar("Tag")


@dataclass
class Request(Generic[Tag]):
    """One pass through the model, or with no sentences, a place held in the stream."""

    tag: Tag
    sentences: list[str] = field(default_factory=list)
    held: int = 0
    """Characters that the tag keeps in memory besides the sentences."""

    # The pipeline fills in the rest.
    ranks: list[int] = field(default_factory=list)
    """The model reads sentences sorted by content; this is the input index of each."""
    texts: list[str] = field(default_factory=list)
    """The sentences, normalised, in input order."""
    truncated: list[int] = field(default_factory=list)
    """Input indices of the sentences that were cut."""
    answer: Any = None
    """What `decode` gave for it, or a `DocumentError`."""


Decode = Callable[[Floats, list[Request[Tag]]], Iterable[Any]]
"""Gives an answer for each of some equally long requests. Their scores number sentences by rank."""

_Sent = tuple[list[Request[Any]], list[Tokens], Future[NDArray[np.float32]]]


def input_positions(requests: list[Request[Tag]]) -> Orders:
    """For equally long requests, the rank of each input sentence: [requests, n]."""
    return np.argsort(np.array([request.ranks for request in requests]), axis=1)


class Pipeline:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._tokenizer = backend.manifest.sentence_tokenizer()

    def run(self, requests: Iterable[Request[Tag]], decode: Decode[Tag]) -> Iterator[Request[Tag]]:
        """The same requests, answered. If `requests` raises, those before it come out first."""
        pending: list[tuple[list[Request[Tag]], list[_Sent]]] = []
        failure: list[Exception] = []
        try:
            for window in _windows(requests, failure):
                pending.append((window, self._send(window)))
                if len(pending) > 1:
                    yield from self._receive(*pending[0], decode)
                    del pending[0]
            if pending:
                yield from self._receive(*pending[0], decode)
        finally:
            for _, sent in pending:
                for _, _, future in sent:
                    future.cancel()
        if failure:
            raise failure[0]

    def _send(self, window: list[Request[Tag]]) -> list[_Sent]:
        asking = [request for request in window if request.sentences]
        for request in asking:
            request.texts = texts = list(map(normalise, request.sentences))
            # Sorted by content, every shuffle of a document is the same input, to the last bit.
            keys = list(zip(texts, request.sentences, strict=True))
            request.ranks = sorted(range(len(keys)), key=keys.__getitem__)
        tokens = self._tokenizer.encode([[r.texts[i] for i in r.ranks] for r in asking])
        for request, document in zip(asking, tokens, strict=True):
            request.truncated = [request.ranks[rank] for rank in document.truncated]
        groups = list(group_by_length(tokens, self.backend.batch_tokens))
        # The longest go first, so that workers finish together.
        return [
            self._submit([asking[i] for i in group], [tokens[i] for i in group])
            for group in reversed(groups)
        ]

    def _submit(self, requests: list[Request[Tag]], tokens: list[Tokens]) -> _Sent:
        return requests, tokens, self.backend.submit(pad(tokens))

    def _receive(
        self, window: list[Request[Tag]], sent: list[_Sent], decode: Decode[Tag]
    ) -> list[Request[Tag]]:
        by_length: dict[int, list[tuple[Request[Tag], Floats]]] = defaultdict(list)
        for batch in sent:
            for request, scores in self._scores(*batch):
                by_length[len(request.sentences)].append((request, scores))
        for n, group in by_length.items():
            # Matching holds a few arrays of about 100 n cells for each document.
            step = max(1, 4096 // n)
            for first in range(0, len(group), step):
                requests, matrices = zip(*group[first : first + step], strict=True)
                answers = decode(np.stack(matrices), list(requests))
                for request, answer in zip(requests, answers, strict=True):
                    request.answer = answer
        return window

    def _scores(
        self,
        requests: list[Request[Tag]],
        tokens: list[Tokens],
        future: Future[NDArray[np.float32]],
    ) -> Iterator[tuple[Request[Tag], Floats]]:
        try:
            scores = future.result()
        except BatchError as error:
            if len(requests) == 1:
                requests[0].answer = DocumentError(f"the model failed on this document: {error}")
                return
            middle = len(requests) // 2
            for half in (slice(0, middle), slice(middle, len(requests))):
                yield from self._scores(*self._submit(requests[half], tokens[half]))
            return
        for request, matrices in zip(requests, scores, strict=True):
            own = matrices[:, : len(request.sentences), : len(request.sentences)]
            if np.isnan(own).any():
                request.answer = DocumentError("the model gave NaN; try --precision fp32")
            else:
                yield request, own


def _windows(
    requests: Iterable[Request[Tag]], failure: list[Exception]
) -> Iterator[list[Request[Tag]]]:
    window: list[Request[Tag]] = []
    size, limit = 0, FIRST_WINDOW_CHARACTERS
    try:
        for request in requests:
            window.append(request)
            characters = sum(map(len, request.sentences)) + 4 * len(request.sentences) ** 2
            size += max(characters + request.held, _REQUEST_CHARACTERS)
            if size >= limit:
                yield window
                window, size, limit = [], 0, min(2 * limit, MAX_WINDOW_CHARACTERS)
    except Exception as error:
        failure.append(error)
    if window:
        yield window
