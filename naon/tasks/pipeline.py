"""Documents → requests → score matrices → results, lazily and in input order.

Requests are taken a round at a time. A round is tokenized, sorted by length and handed to the
back end in batches; the next round is prepared while those run.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from naon.backends.batching import group_by_length, pad
from naon.backends.protocol import Backend, BatchError
from naon.backends.retrying import retry_alone
from naon.errors import DocumentError, ForeignError
from naon.matching import Floats, Orders
from naon.matching.calibration import renumber
from naon.tasks.task import Excerpt, Part, Result, Tag, Task, given_orders
from naon.text.document import Document
from naon.text.language import language_of
from naon.text.tokenizing import Tokens, normalise

# A round starts small, so that the first result comes soon, and doubles up to this size.
FIRST_ROUND_CHARACTERS = 4_000
MAX_ROUND_CHARACTERS = 1_000_000
# What a round's documents and their tags may hold in memory, read or not.
MAX_ROUND_BYTES = 8 << 20
# Every request counts for this much at least, which bounds a round of empty ones.
_REQUEST_CHARACTERS = 200


@dataclass(slots=True)
class _Request:
    """One pass through the model, or with no sentences, a place held in the stream."""

    document: Document[Any]
    start: int
    sentences: list[str]
    reader: "Pipeline"
    """The one whose model reads the document."""
    foreign: bool = False
    last: bool = True
    """Whether it is its document's last."""
    found: Any = None
    """What was made of its matrices, or the `DocumentError` that came instead of them."""


_Row = tuple[_Request, Excerpt, Tokens]
_Batch = tuple[list[_Row], Future[NDArray[np.float32]]]


class Pipeline(AbstractContextManager["Pipeline"]):
    """Safe to share between threads."""

    first_round = FIRST_ROUND_CHARACTERS

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.manifest = backend.manifest
        self._tokenizer = backend.manifest.sentence_tokenizer()

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.backend.close()

    def knows(self, language: str | None) -> bool:
        return not language or language in (self.manifest.languages or [language])

    def reader_for(self, language: str | None) -> "Pipeline":
        """The pipeline that reads this language. May raise `ForeignError`."""
        return self

    def run(
        self, task: Task[Part, Result], documents: Iterable[Document[Tag]]
    ) -> Iterator[tuple[Tag, Result | DocumentError]]:
        """Each document's tag and result. If `documents` raises, those before it come out first."""
        for burst in self.bursts(task, documents):
            yield from burst

    def bursts(
        self, task: Task[Part, Result], documents: Iterable[Document[Tag]]
    ) -> Iterator[list[tuple[Tag, Result | DocumentError]]]:
        """The same, in lists of those that are ready at once. A wait follows each."""
        failure: Exception | None = None

        def until_failure() -> Iterator[_Request]:
            nonlocal failure
            try:
                for document in documents:
                    yield from self._requests(task, document)
            except Exception as error:
                failure = error

        parts = []
        for requests, batches in _one_ahead(_rounds(until_failure(), self.first_round)):
            _decode(task, batches)
            burst = []
            for request in requests:
                if request.sentences:
                    parts.append(request.found)
                if request.last:
                    burst.append((request.document.tag, _answer(task, request, parts)))
                    parts = []
            yield burst
        if failure is not None:
            raise failure

    def observe(self, passages: list[list[str]]) -> list[tuple[Floats, Orders]]:
        """Each passage's matrices, [1, 4, n, n], by rank, so that they hide its order; and that.

        May raise `DocumentError`.
        """
        requests = [_Request(Document(one, None), 0, one, self) for one in passages]
        for request, excerpt, scores in _receive(self._send(requests)):
            if isinstance(scores, DocumentError):
                raise scores
            request.found = scores[None], given_orders([excerpt])
        return [request.found for request in requests]

    def read(self, passages: list[list[str]]) -> list[Floats]:
        """The same matrices, numbered as each passage's sentences are."""
        return [renumber(*found)[0] for found in self.observe(passages)]

    def _requests(self, task: Task[Part, Result], document: Document[Tag]) -> Iterator[_Request]:
        language = task.language or (
            language_of(document.sentences) if self.manifest.languages else None
        )
        reader, foreign = self, not self.knows(language)
        try:
            # A lone sentence is no reason to fetch a model.
            if len(document.sentences) > 1:
                reader = self.reader_for(language)
        except ForeignError as error:
            foreign = True
            if not task.abstains:
                document = replace(document, error=error.with_traceback(None))
        unread = document.error or (foreign and task.abstains)
        spans = (not unread and task.requests(document)) or [(0, 0)]
        for count, (start, end) in enumerate(spans, 1):
            sentences = document.shown(start, end)
            yield _Request(document, start, sentences, reader, foreign, last=count == len(spans))

    def _send(self, requests: list[_Request]) -> list[_Batch]:
        """Those of a round that are for this pipeline's model."""
        asking = [(one, *_ranked(one)) for one in requests if one.sentences and one.reader is self]
        tokens = self._tokenizer.encode([[texts[i] for i in ranks] for _, texts, ranks in asking])
        rows = []
        for (one, texts, ranks), read in zip(asking, tokens, strict=True):
            cut = [ranks[rank] for rank in read.truncated]
            rows.append((one, Excerpt(one.document, one.start, texts, ranks, cut), read))
        groups = list(group_by_length(tokens, self.backend.batch_tokens))
        # The longest go first, so that workers finish together.
        return [_submit(self.backend, [rows[i] for i in group]) for group in reversed(groups)]


def _rounds(requests: Iterable[_Request], limit: int) -> Iterator[list[_Request]]:
    taken: list[_Request] = []
    size = held = 0
    for request in requests:
        taken.append(request)
        characters = sum(map(len, request.sentences)) + 4 * len(request.sentences) ** 2
        size += max(characters, _REQUEST_CHARACTERS)
        if request.last:
            held += request.document.tag_bytes + sum(map(len, request.document.sentences))
        if size >= limit or held >= MAX_ROUND_BYTES:
            yield taken
            taken, size, held, limit = [], 0, 0, min(2 * limit, MAX_ROUND_CHARACTERS)
    if taken:
        yield taken


def _one_ahead(rounds: Iterable[list[_Request]]) -> Iterator[tuple[list[_Request], list[_Batch]]]:
    """Each round with its batches, once the next round has been sent too."""
    pending = []
    try:
        for requests in rounds:
            readers = dict.fromkeys(request.reader for request in requests)
            pending.append((requests, [batch for one in readers for batch in one._send(requests)]))
            if len(pending) > 1:
                yield pending[0]
                del pending[0]
        yield from pending
    finally:
        for _, batches in pending:
            for _, scores in batches:
                scores.cancel()


def _ranked(request: _Request) -> tuple[list[str], list[int]]:
    """Sorted by content, every shuffle of a document is the same input, to the last bit."""
    texts = list(map(normalise, request.sentences))
    keys = list(zip(texts, request.sentences, strict=True))
    return texts, sorted(range(len(keys)), key=keys.__getitem__)


def _submit(backend: Backend, rows: list[_Row]) -> _Batch:
    return rows, backend.submit(pad([tokens for *_, tokens in rows]))


def _receive(
    batches: Iterable[_Batch],
) -> Iterator[tuple[_Request, Excerpt, Floats | DocumentError]]:
    """A batch that fails is halved until a document is alone, to see if it is at fault."""
    for rows, future in batches:
        request, excerpt, tokens = rows[0]
        backend = request.reader.backend
        try:
            scores = future.result()
        except BatchError:
            if half := len(rows) // 2:
                yield from _receive(_submit(backend, own) for own in (rows[:half], rows[half:]))
            else:
                yield request, excerpt, retry_alone(backend, pad([tokens]))
            continue
        for (request, excerpt, tokens), padded in zip(rows, scores, strict=True):
            own = padded[:, : len(excerpt.ranks), : len(excerpt.ranks)]
            failed = np.isnan(own).any()
            yield request, excerpt, retry_alone(backend, pad([tokens])) if failed else own


def _decode(task: Task[Part, Result], batches: list[_Batch]) -> None:
    """Gives each request its part."""
    alike = defaultdict(list)
    for request, excerpt, scores in _receive(batches):
        if isinstance(scores, DocumentError):
            request.found = scores
        else:
            kind = request.reader, len(excerpt.ranks), excerpt.document.constraints
            alike[kind].append((request, excerpt, scores))
    for (reader, n, _), group in alike.items():
        # Matching holds a few arrays of about 100 n cells for each document.
        step = max(1, 4096 // n)
        for first in range(0, len(group), step):
            requests, excerpts, matrices = zip(*group[first : first + step], strict=True)
            parts = task.decode(reader.manifest, np.stack(matrices), list(excerpts))
            for request, part in zip(requests, parts, strict=True):
                request.found = part


def _answer(task: Task[Any, Result], request: _Request, parts: list[Any]) -> Result | DocumentError:
    for found in (request.document.error, *reversed(parts)):
        if isinstance(found, DocumentError):
            return found
    if request.foreign and task.abstains:
        result: Any = task.result(request.document, [])
    else:
        try:
            result = task.answer(request.reader, request.document, parts)
        except DocumentError as error:
            return error.with_traceback(None)
    marked = request.foreign and hasattr(result, "foreign")
    return replace(result, foreign=True) if marked else result
