"""Documents → requests → score matrices → results, lazily and in input order.

Requests are taken a round at a time. A round is tokenized, sorted by length and handed to the
back end in batches; the next round is prepared while those run.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, Self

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


class _Request(NamedTuple, Generic[Tag]):
    """One pass through the model, or with no sentences, a place held in the stream."""

    document: Document[Tag]
    start: int
    sentences: list[str]
    last: bool
    """Whether it is its document's last."""
    reader: "Pipeline"
    """The one whose model reads the document."""
    foreign: bool


@dataclass(frozen=True)
class _Sent:
    """One batch. Each row is a request's index in its round, its excerpt and its tokens."""

    rows: list[tuple[int, Excerpt, Tokens]]
    scores: Future[NDArray[np.float32]]
    reader: "Pipeline"


class Pipeline:
    """Safe to share between threads."""

    first_round = FIRST_ROUND_CHARACTERS

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.manifest = backend.manifest
        self._tokenizer = backend.manifest.sentence_tokenizer()

    def __enter__(self) -> Self:
        return self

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
        parts: list[Part] = []
        error: DocumentError | None = None
        rounds = _rounds(self._requests(task, documents), self.first_round)
        for requests, sent in self._one_ahead(rounds):
            answers, burst = self._decode(task, sent), []
            for index, request in enumerate(requests):
                if request.sentences:
                    if isinstance(answer := answers[index], DocumentError):
                        error = answer
                    else:
                        parts.append(answer)
                if request.last:
                    document = request.document
                    result: Result | DocumentError | None = document.error or error
                    if result is None:
                        result = _answer(task, request, parts)
                    burst.append((document.tag, result))
                    parts, error = [], None
            yield burst

    def observe(self, passages: list[list[str]]) -> list[tuple[Floats, Orders]]:
        """Each passage's matrices, [1, 4, n, n], by rank, so that they hide its order; and that.

        May raise `DocumentError`.
        """
        requests = [_Request(Document(one, None), 0, one, True, self, False) for one in passages]
        found = {}
        for batch in self._send(requests):
            for index, excerpt, scores in self._receive(batch):
                if isinstance(scores, DocumentError):
                    raise scores
                found[index] = scores[None], given_orders([excerpt])
        return [found[index] for index in range(len(passages))]

    def read(self, passages: list[list[str]]) -> list[Floats]:
        """The same matrices, numbered as each passage's sentences are."""
        return [renumber(*found)[0] for found in self.observe(passages)]

    def _requests(
        self, task: Task[Part, Result], documents: Iterable[Document[Tag]]
    ) -> Iterator[_Request[Tag]]:
        for document in documents:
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
                yield _Request(document, start, sentences, count == len(spans), reader, foreign)

    def _one_ahead(
        self, rounds: Iterator[list[_Request[Tag]]]
    ) -> Iterator[tuple[list[_Request[Tag]], list[_Sent]]]:
        """Each round with its batches, once the next round has been sent too."""
        pending: list[tuple[list[_Request[Tag]], list[_Sent]]] = []
        try:
            while True:
                try:
                    requests = next(rounds, None)
                except Exception:
                    yield from pending
                    raise
                if requests is None:
                    yield from pending
                    return
                readers = dict.fromkeys(request.reader for request in requests)
                sent = [batch for reader in readers for batch in reader._send(requests)]
                pending.append((requests, sent))
                if len(pending) > 1:
                    yield pending[0]
                    del pending[0]
        finally:
            for _, sent in pending:
                for batch in sent:
                    batch.scores.cancel()

    def _send(self, requests: list[_Request[Tag]]) -> list[_Sent]:
        """Those of a round that are for this pipeline's model."""
        asking = [
            (index, one, *_ranked(one))
            for index, one in enumerate(requests)
            if one.sentences and one.reader is self
        ]
        tokens = self._tokenizer.encode([[texts[i] for i in ranks] for *_, texts, ranks in asking])
        rows = []
        for (index, request, texts, ranks), read in zip(asking, tokens, strict=True):
            cut = [ranks[rank] for rank in read.truncated]
            rows.append((index, Excerpt(request.document, request.start, texts, ranks, cut), read))
        groups = list(group_by_length(tokens, self.backend.batch_tokens))
        # The longest go first, so that workers finish together.
        return [self._submit([rows[i] for i in group]) for group in reversed(groups)]

    def _submit(self, rows: list[tuple[int, Excerpt, Tokens]]) -> _Sent:
        return _Sent(rows, self.backend.submit(pad([tokens for *_, tokens in rows])), self)

    def _decode(
        self, task: Task[Part, Result], sent: list[_Sent]
    ) -> dict[int, Part | DocumentError]:
        """By index in the round."""
        answers: dict[int, Part | DocumentError] = {}
        alike: dict[tuple[Any, ...], list[tuple[int, Excerpt, Floats]]] = defaultdict(list)
        for batch in sent:
            for index, excerpt, scores in batch.reader._receive(batch):
                if isinstance(scores, DocumentError):
                    answers[index] = scores
                else:
                    kind = batch.reader, len(excerpt.ranks), excerpt.document.constraints
                    alike[kind].append((index, excerpt, scores))
        for (reader, n, _), group in alike.items():
            # Matching holds a few arrays of about 100 n cells for each document.
            step = max(1, 4096 // n)
            for first in range(0, len(group), step):
                indices, excerpts, matrices = zip(*group[first : first + step], strict=True)
                parts = task.decode(reader.manifest, np.stack(matrices), list(excerpts))
                answers.update(zip(indices, parts, strict=True))
        return answers

    def _receive(self, batch: _Sent) -> Iterator[tuple[int, Excerpt, Floats | DocumentError]]:
        """A batch that fails is halved until a document is alone, to see if it is at fault."""
        rows = batch.rows
        try:
            scores = batch.scores.result()
        except BatchError:
            if len(rows) == 1:
                yield *rows[0][:2], retry_alone(self.backend, pad([rows[0][2]]))
                return
            for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :]):
                yield from self._receive(self._submit(half))
            return
        for (index, excerpt, tokens), padded in zip(rows, scores, strict=True):
            own = padded[:, : len(excerpt.ranks), : len(excerpt.ranks)]
            failed = np.isnan(own).any()
            yield index, excerpt, retry_alone(self.backend, pad([tokens])) if failed else own


def _ranked(request: _Request[Tag]) -> tuple[list[str], list[int]]:
    """Sorted by content, every shuffle of a document is the same input, to the last bit."""
    texts = list(map(normalise, request.sentences))
    keys = list(zip(texts, request.sentences, strict=True))
    return texts, sorted(range(len(keys)), key=keys.__getitem__)


def _answer(
    task: Task[Part, Result], request: _Request[Tag], parts: list[Part]
) -> Result | DocumentError:
    if request.foreign and task.abstains:
        result: Any = task.result(request.document, [])
    else:
        try:
            result = task.answer(request.reader, request.document, parts)
        except DocumentError as error:
            return error.with_traceback(None)
    marked = request.foreign and hasattr(result, "foreign")
    return replace(result, foreign=True) if marked else result


def _rounds(requests: Iterable[_Request[Tag]], limit: int) -> Iterator[list[_Request[Tag]]]:
    taken: list[_Request[Tag]] = []
    size = held = 0
    try:
        for request in requests:
            taken.append(request)
            characters = sum(map(len, request.sentences)) + 4 * len(request.sentences) ** 2
            size += max(characters, _REQUEST_CHARACTERS)
            if request.last:
                held += request.document.tag_bytes + sum(map(len, request.document.sentences))
            if size >= limit or held >= MAX_ROUND_BYTES:
                yield taken
                taken, size, held, limit = [], 0, 0, min(2 * limit, MAX_ROUND_CHARACTERS)
    except Exception:
        yield taken
        raise
    if taken:
        yield taken
