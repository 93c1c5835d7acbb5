"""The Python interface."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, Literal, Self, overload

from naon.backends.opening import open_local, open_remote
from naon.backends.protocol import Backend
from naon.errors import DocumentError, UsageError
from naon.options import (
    MAX_SENTENCES,
    MIN_CONFIDENCE,
    RETRY_FOR,
    TIMEOUT,
    Decoder,
    OnError,
    Precision,
    Unit,
    check_choice,
)
from naon.results import Insertion, Ordering, Repair, Score
from naon.storage.locate import is_packaged
from naon.tasks.insert import InsertTask
from naon.tasks.order import OrderTask
from naon.tasks.pipeline import Pipeline
from naon.tasks.repair import RepairTask
from naon.tasks.score import ScoreTask
from naon.tasks.task import Task
from naon.text.document import Content

_Pins = Sequence[int | None]
_Lists = Sequence[Sequence[int]]
_SPENT = object()

# A pickled Orderer may know them by these names.
_open_local, _open_remote = open_local, open_remote


class Orderer:
    """Orders, repairs and scores documents. Make one with `from_pretrained` or `connect`.

    A document is a list of sentences, or one string, which is split by `unit`. An `Orderer` can
    be shared between threads. It pickles as the arguments that made it, so it is small.
    """

    def __init__(self, _open_backend: Callable[[], Backend] | None = None) -> None:
        if not callable(_open_backend):
            raise UsageError("make an Orderer with Orderer.from_pretrained or Orderer.connect")
        self._open_backend = _open_backend
        self._pipeline = Pipeline(_open_backend())

    @classmethod
    def from_pretrained(
        cls,
        model: str | os.PathLike[str] = "default",
        *,
        device: str | None = None,
        workers: int | None = None,
        precision: Precision = "auto",
    ) -> Self:
        """Run a model in this process.

        Args:
            model: "default", "fast", "large" or "multilingual"; a folder; or a hub id.
            device: "cpu", "cuda" or "cuda:N". Without it, CUDA if there is one.
            workers: Batches that run at once. On the CPU each takes a core; by default, all.
            precision: "auto" takes the quickest that the hardware has.
        """
        if not is_packaged(model) and os.path.exists(model):
            model = os.path.abspath(model)
        return cls(partial(open_local, os.fspath(model), device, workers, precision))

    @classmethod
    def connect(
        cls,
        server: str | Sequence[str],
        *,
        server_model: str = "naon",
        workers: int | None = None,
        headers: Mapping[str, str] | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        timeout: float = TIMEOUT,
        retry_for: float = RETRY_FOR,
    ) -> Self:
        """Use Triton servers, without importing torch.

        Args:
            server: `host:port` or `grpcs://` for gRPC, `http://` or `https://`; or a list of
                replicas.
            server_model: `NAME` or `NAME:VERSION` in the repository.
            workers: Requests in flight to each replica.
            headers: Sent with each request, for a gateway.
            ca_file: Certificates to trust for TLS, instead of the system's.
            timeout: Seconds that one request may take.
            retry_for: Seconds to keep trying when no replica answers.
        """
        settings = {
            "server_model": server_model,
            "workers": workers,
            "headers": dict(headers or {}),
            "ca_file": None if ca_file is None else os.fspath(ca_file),
            "timeout": timeout,
            "retry_for": retry_for,
        }
        servers = [server] if isinstance(server, str) else list(server)
        return cls(partial(open_remote, servers, **settings))

    @property
    def fingerprint(self) -> str:
        """Identifies the model. It is the same in process and through Triton."""
        return self._pipeline.manifest.fingerprint

    def order(
        self,
        document: Content,
        *,
        unit: Unit = "sentence",
        language: str | None = None,
        markdown: bool = False,
        decoder: Decoder | None = None,
        keep_first: bool = False,
        keep_last: bool = False,
        max_sentences: int = MAX_SENTENCES,
        alternatives: int = 0,
        pins: _Pins | None = None,
        chains: _Lists | None = None,
        candidates: _Lists | None = None,
    ) -> Ordering:
        """Put one document in order, whatever order it came in, or raise `DocumentError`.

        For text that is nearly right already, use `repair`.

        Args:
            unit: What a string is split into.
            language: Whose rules split it, such as "de". Without it, the text's own.
            markdown: Move things only within each of a string's paragraphs and lists.
            decoder: How scores become an order. Without it, the model's best.
            keep_first: Leave the first sentence in place, such as a title.
            keep_last: Leave the last sentence in place.
            max_sentences: A longer document is an error.
            alternatives: Also give up to this many next best orders.
            pins: For each sentence, its position or None.
            chains: Lists of indices whose relative order is known.
            candidates: The orders to choose from.
        """
        task = OrderTask(
            unit, decoder, keep_first, keep_last, max_sentences, alternatives, language=language
        )
        own: dict[str, Any] = {"pins": [pins], "chains": [chains], "candidates": [candidates]}
        return next(self._run(task, [document], "stop", markdown, **own))

    @overload
    def order_many(
        self,
        documents: Iterable[Content],
        *,
        on_error: Literal["stop", "skip"] = ...,
        unit: Unit = ...,
        language: str | None = ...,
        markdown: bool = ...,
        decoder: Decoder | None = ...,
        keep_first: bool = ...,
        keep_last: bool = ...,
        max_sentences: int = ...,
        alternatives: int = ...,
        pins: Iterable[_Pins | None] | None = ...,
        chains: Iterable[_Lists | None] | None = ...,
        candidates: Iterable[_Lists | None] | None = ...,
    ) -> Iterator[Ordering]: ...
    @overload
    def order_many(
        self,
        documents: Iterable[Any],
        *,
        on_error: OnError,
        unit: Unit = ...,
        language: str | None = ...,
        markdown: bool = ...,
        decoder: Decoder | None = ...,
        keep_first: bool = ...,
        keep_last: bool = ...,
        max_sentences: int = ...,
        alternatives: int = ...,
        pins: Iterable[_Pins | None] | None = ...,
        chains: Iterable[_Lists | None] | None = ...,
        candidates: Iterable[_Lists | None] | None = ...,
    ) -> Iterator[Ordering | DocumentError]: ...
    def order_many(
        self,
        documents: Iterable[Any],
        *,
        on_error: OnError = "stop",
        unit: Unit = "sentence",
        language: str | None = None,
        markdown: bool = False,
        decoder: Decoder | None = None,
        keep_first: bool = False,
        keep_last: bool = False,
        max_sentences: int = MAX_SENTENCES,
        alternatives: int = 0,
        pins: Iterable[_Pins | None] | None = None,
        chains: Iterable[_Lists | None] | None = None,
        candidates: Iterable[_Lists | None] | None = None,
    ) -> Iterator[Ordering | DocumentError]:
        """Order documents lazily, in batches, in input order. `order` describes its options.

        Args:
            on_error: For a document that can't be used, "stop" raises its `DocumentError`,
                "keep" yields the error in its place, and "skip" leaves it out.
            pins, chains, candidates: Each has one value, or None, for every document.
        """
        task = OrderTask(
            unit, decoder, keep_first, keep_last, max_sentences, alternatives, language=language
        )
        own = {"pins": pins, "chains": chains, "candidates": candidates}
        return self._run(task, documents, on_error, markdown, **own)

    def repair(
        self,
        document: Content,
        *,
        unit: Unit = "sentence",
        language: str | None = None,
        markdown: bool = False,
        min_confidence: float = MIN_CONFIDENCE,
    ) -> Repair:
        """Move only those sentences that are very likely out of place, or raise `DocumentError`.

        Args:
            min_confidence: How sure a move must be. `order` describes the other options.
        """
        task = RepairTask(unit, min_confidence, language=language)
        return next(self._run(task, [document], "stop", markdown))

    @overload
    def repair_many(
        self,
        documents: Iterable[Content],
        *,
        on_error: Literal["stop", "skip"] = ...,
        unit: Unit = ...,
        language: str | None = ...,
        markdown: bool = ...,
        min_confidence: float = ...,
    ) -> Iterator[Repair]: ...
    @overload
    def repair_many(
        self,
        documents: Iterable[Any],
        *,
        on_error: OnError,
        unit: Unit = ...,
        language: str | None = ...,
        markdown: bool = ...,
        min_confidence: float = ...,
    ) -> Iterator[Repair | DocumentError]: ...
    def repair_many(
        self,
        documents: Iterable[Any],
        *,
        on_error: OnError = "stop",
        unit: Unit = "sentence",
        language: str | None = None,
        markdown: bool = False,
        min_confidence: float = MIN_CONFIDENCE,
    ) -> Iterator[Repair | DocumentError]:
        """Repair documents as `order_many` orders them. `repair` describes its options."""
        task = RepairTask(unit, min_confidence, language=language)
        return self._run(task, documents, on_error, markdown)

    def insert(
        self,
        document: Content,
        sentence: str,
        *,
        unit: Unit = "sentence",
        language: str | None = None,
        markdown: bool = False,
        max_sentences: int = MAX_SENTENCES,
    ) -> Insertion:
        """Find the place for a new sentence, or raise `DocumentError`. Options are `order`'s."""
        task = InsertTask(unit, max_sentences, language=language)
        return next(self._run(task, [document], "stop", markdown, insert=[sentence]))

    @overload
    def insert_many(
        self,
        documents: Iterable[Content],
        sentences: Iterable[str],
        *,
        on_error: Literal["stop", "skip"] = ...,
        unit: Unit = ...,
        language: str | None = ...,
        markdown: bool = ...,
        max_sentences: int = ...,
    ) -> Iterator[Insertion]: ...
    @overload
    def insert_many(
        self,
        documents: Iterable[Any],
        sentences: Iterable[str],
        *,
        on_error: OnError,
        unit: Unit = ...,
        language: str | None = ...,
        markdown: bool = ...,
        max_sentences: int = ...,
    ) -> Iterator[Insertion | DocumentError]: ...
    def insert_many(
        self,
        documents: Iterable[Any],
        sentences: Iterable[str],
        *,
        on_error: OnError = "stop",
        unit: Unit = "sentence",
        language: str | None = None,
        markdown: bool = False,
        max_sentences: int = MAX_SENTENCES,
    ) -> Iterator[Insertion | DocumentError]:
        """Insert one sentence into each document, as `order_many` orders them."""
        task = InsertTask(unit, max_sentences, language=language)
        return self._run(task, documents, on_error, markdown, insert=sentences)

    def score(
        self,
        document: Content,
        *,
        unit: Unit = "sentence",
        language: str | None = None,
        markdown: bool = False,
        max_windows: int | None = None,
        transitions: bool = False,
    ) -> Score:
        """Say how well one document reads in the order given, or raise `DocumentError`.

        Args:
            max_windows: Read only this many windows of a long document, evenly spread.
            transitions: Also give each transition's probability, and any outlier.
                `order` describes the other options.
        """
        task = ScoreTask(unit, max_windows, transitions, language=language)
        return next(self._run(task, [document], "stop", markdown))

    @overload
    def score_many(
        self,
        documents: Iterable[Content],
        *,
        on_error: Literal["stop", "skip"] = ...,
        unit: Unit = ...,
        language: str | None = ...,
        markdown: bool = ...,
        max_windows: int | None = ...,
        transitions: bool = ...,
    ) -> Iterator[Score]: ...
    @overload
    def score_many(
        self,
        documents: Iterable[Any],
        *,
        on_error: OnError,
        unit: Unit = ...,
        language: str | None = ...,
        markdown: bool = ...,
        max_windows: int | None = ...,
        transitions: bool = ...,
    ) -> Iterator[Score | DocumentError]: ...
    def score_many(
        self,
        documents: Iterable[Any],
        *,
        on_error: OnError = "stop",
        unit: Unit = "sentence",
        language: str | None = None,
        markdown: bool = False,
        max_windows: int | None = None,
        transitions: bool = False,
    ) -> Iterator[Score | DocumentError]:
        """Score documents as `order_many` orders them. `score` describes its options."""
        task = ScoreTask(unit, max_windows, transitions, language=language)
        return self._run(task, documents, on_error, markdown)

    def close(self) -> None:
        """Stop the workers and close any connections. A `with` block does this at its end."""
        self._pipeline.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._open_backend,)

    def _run(
        self,
        task: Task[Any, Any],
        contents: Iterable[object],
        on_error: OnError,
        markdown: bool,
        **own: Iterable[object] | None,
    ) -> Iterator[Any]:
        """Each of `own` gives a value for every document."""
        check_choice("on_error", on_error, OnError)
        if isinstance(contents, str):
            raise UsageError("got one string where documents were expected; put it in a list")
        if isinstance(contents, Mapping) or hasattr(type(contents), "columns"):
            raise UsageError(
                f"got a {type(contents).__name__} where documents were expected; "
                'pass the column that holds them, such as table["text"]'
            )
        given = {name: values for name, values in own.items() if values is not None}
        documents = (
            task.document(content, None, 0, markdown, **values)
            for content, values in _paired(contents, given)
        )
        return _settled(self._pipeline.run(task, documents), on_error)


def _paired(
    contents: Iterable[object], own: dict[str, Iterable[object]]
) -> Iterator[tuple[object, dict[str, object]]]:
    mismatch = UsageError(f"the values for {' and '.join(own)} must be one for each document")
    if any(isinstance(values, str) or not isinstance(values, Iterable) for values in own.values()):
        raise mismatch
    for row in zip_longest(contents, *own.values(), fillvalue=_SPENT):
        if any(value is _SPENT for value in row):
            raise mismatch
        yield row[0], dict(zip(own, row[1:], strict=True))


def _settled(results: Iterator[tuple[None, Any]], on_error: OnError) -> Iterator[Any]:
    for _, result in results:
        if not isinstance(result, DocumentError) or on_error == "keep":
            yield result
        elif on_error == "stop":
            raise result
