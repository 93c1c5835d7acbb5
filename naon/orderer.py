"""The Python interface."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, Self, TypeVar, overload

from naon.backends.protocol import Backend
from naon.errors import DocumentError, UsageError
from naon.options import (
    MAX_SENTENCES,
    RETRY_FOR,
    TIMEOUT,
    Decoder,
    OnError,
    Precision,
    Unit,
    check_choice,
    check_positive,
)
from naon.results import Ordering, Score
from naon.storage.locate import PACKAGED_NAMES, locate_model
from naon.tasks.order import OrderOptions, order_documents
from naon.tasks.pipeline import Pipeline
from naon.tasks.score import ScoreOptions, score_documents
from naon.text.document import Document

_Result = TypeVar("_Result")


class Orderer:
    """Orders and scores documents. Make one with `from_pretrained` or `connect`.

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
            model: "default" or "fast", which are in the package; a folder; or a hub id.
            device: "cpu", "cuda" or "cuda:N". Without it, CUDA if there is one.
            workers: Batches that run at once. On the CPU each takes a core; by default, all.
            precision: "auto" takes the quickest that the hardware has.
        """
        check_positive("workers", workers)
        check_choice("precision", precision, Precision)
        if model not in PACKAGED_NAMES and os.path.exists(model):
            model = os.path.abspath(model)
        return cls(partial(_open_local, os.fspath(model), device, workers, precision))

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
        check_positive("workers", workers)
        check_positive("timeout", timeout)
        settings = {
            "server_model": server_model,
            "workers": workers,
            "headers": dict(headers or {}),
            "ca_file": None if ca_file is None else os.fspath(ca_file),
            "timeout": timeout,
            "retry_for": retry_for,
        }
        servers = [server] if isinstance(server, str) else list(server)
        return cls(partial(_open_remote, servers, **settings))

    @property
    def fingerprint(self) -> str:
        """Identifies the model. It is the same in process and through Triton."""
        return self._pipeline.backend.manifest.fingerprint

    def order(
        self,
        document: Document,
        *,
        unit: Unit = "sentence",
        decoder: Decoder | None = None,
        keep_first: bool = False,
        keep_last: bool = False,
        max_sentences: int = MAX_SENTENCES,
    ) -> Ordering:
        """Put one document in order, or raise `DocumentError`.

        Args:
            unit: What a string is split into.
            decoder: How scores become an order. Without it, the model's best.
            keep_first: Leave the first sentence in place, such as a title.
            keep_last: Leave the last sentence in place.
            max_sentences: A longer document is an error.
        """
        options = OrderOptions(unit, decoder, keep_first, keep_last, max_sentences)
        return next(_settled(order_documents(self._pipeline, [document], options), "stop"))

    @overload
    def order_many(
        self, documents: Iterable[Document], *, on_error: Literal["stop", "skip"] = ..., **_: Any
    ) -> Iterator[Ordering]: ...
    @overload
    def order_many(
        self, documents: Iterable[Any], *, on_error: OnError, **_: Any
    ) -> Iterator[Ordering | DocumentError]: ...
    def order_many(
        self, documents: Iterable[Any], *, on_error: OnError = "stop", **options: Any
    ) -> Iterator[Ordering | DocumentError]:
        """Order documents lazily, in batches, in input order. It takes `order`'s options.

        Args:
            on_error: For a document that can't be used, "stop" raises its `DocumentError`,
                "keep" yields the error in its place, and "skip" leaves it out.
        """
        _check_many(documents, on_error)
        results = order_documents(self._pipeline, documents, OrderOptions(**options))
        return _settled(results, on_error)

    def score(
        self, document: Document, *, unit: Unit = "sentence", max_windows: int | None = None
    ) -> Score:
        """Say how well one document reads in the order given, or raise `DocumentError`.

        Args:
            unit: What a string is split into.
            max_windows: Read only this many windows of a long document, evenly spread.
        """
        return next(self.score_many([document], unit=unit, max_windows=max_windows))

    @overload
    def score_many(
        self, documents: Iterable[Document], *, on_error: Literal["stop", "skip"] = ..., **_: Any
    ) -> Iterator[Score]: ...
    @overload
    def score_many(
        self, documents: Iterable[Any], *, on_error: OnError, **_: Any
    ) -> Iterator[Score | DocumentError]: ...
    def score_many(
        self, documents: Iterable[Any], *, on_error: OnError = "stop", **options: Any
    ) -> Iterator[Score | DocumentError]:
        """Score documents as `order_many` orders them. It takes `score`'s options."""
        _check_many(documents, on_error)
        results = score_documents(self._pipeline, documents, ScoreOptions(**options))
        return _settled(results, on_error)

    def close(self) -> None:
        """Stop the workers and close any connections. A `with` block does this at its end."""
        self._pipeline.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._open_backend,)


def _open_local(
    model: str, device: str | None, workers: int | None, precision: Precision
) -> Backend:
    folder = locate_model(model)

    from naon.backends.local.backend import LocalBackend

    return LocalBackend.open(folder, device, workers, precision)


def _open_remote(servers: list[str], **settings: Any) -> Backend:
    from naon.backends.remote import RemoteBackend

    return RemoteBackend(servers, **settings)


def _check_many(documents: object, on_error: OnError) -> None:
    check_choice("on_error", on_error, OnError)
    if isinstance(documents, str):
        raise UsageError("got one string where documents were expected; put it in a list")


def _settled(results: Iterator[_Result | DocumentError], on_error: OnError) -> Iterator[Any]:
    for result in results:
        if not isinstance(result, DocumentError) or on_error == "keep":
            yield result
        elif on_error == "stop":
            raise result
