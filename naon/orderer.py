"""The Python interface."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from naon.engine import Engine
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
from naon.results import Insertion, Ordering, Repair, Score, Stitching
from naon.tasks.insert import InsertTask
from naon.tasks.order import OrderTask
from naon.tasks.repair import RepairTask
from naon.tasks.score import ScoreTask
from naon.tasks.stitch import StitchTask
from naon.tasks.task import Result, Tag, Task
from naon.text.document import Content, Document

_Pins = Sequence[int | None]
_Lists = Sequence[Sequence[int]]
_Boxes = Sequence[Sequence[float]]
_SPENT = object()


class _Options(TypedDict, total=False):
    """Every `_many` method takes these. Its results are `X | Any`, since "keep" yields errors."""

    on_error: OnError
    unit: Unit
    language: str | None
    markdown: bool


class _VerifiedOptions(_Options, total=False):
    verify: bool | None
    verifier: str | None


class _OrderOptions(_VerifiedOptions, total=False):
    decoder: Decoder | None
    keep_first: bool
    keep_last: bool
    max_sentences: int
    alternatives: int
    pins: Iterable[_Pins | None] | None
    chains: Iterable[_Lists | None] | None
    candidates: Iterable[_Lists | None] | None


class _RepairOptions(_VerifiedOptions, total=False):
    min_confidence: float


class _InsertOptions(_VerifiedOptions, total=False):
    max_sentences: int


class _ScoreOptions(_Options, total=False):
    max_windows: int | None
    transitions: bool


class _StitchOptions(TypedDict, total=False):
    on_error: OnError
    language: str | None
    verifier: str | None
    boxes: Iterable[_Boxes | None] | None


class Orderer:
    """Orders, repairs and scores documents. Make one with `from_pretrained` or `connect`.

    A document is a list of sentences, or one string, which is split by `unit`. An `Orderer` can
    be shared between threads. It pickles as the arguments that made it, so it is small.
    """

    def __init__(self, _engine: Engine | None = None) -> None:
        if not isinstance(_engine, Engine):
            raise UsageError("make an Orderer with Orderer.from_pretrained or Orderer.connect")
        self._engine, self._pipeline = _engine, _engine.open()

    @classmethod
    def from_pretrained(
        cls,
        model: str | os.PathLike[str] | None = None,
        *,
        device: str | None = None,
        workers: int | None = None,
        precision: Precision = "auto",
    ) -> Self:
        """Run a model in this process.

        Args:
            model: "default", "fast", "large" or "multilingual"; a folder; or a hub id.
                Without it, "default" for English, and "multilingual" for its other languages.
            device: "cpu", "cuda" or "cuda:N". Without it, CUDA if there is one.
            workers: Batches that run at once. On the CPU each takes a core; by default, all.
            precision: "auto" takes the quickest that the hardware has.
        """
        name = None if model is None else os.fspath(model)
        engine = Engine(name, device, precision, workers, authorization=None)
        return cls(engine.anywhere())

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
        engine = Engine(
            workers=workers,
            server=[server] if isinstance(server, str) else list(server),
            server_model=server_model,
            header=[f"{name}: {value}" for name, value in (headers or {}).items()],
            ca_file=None if ca_file is None else Path(ca_file),
            timeout=timeout,
            retry_for=retry_for,
            authorization=None,
        )
        return cls(engine)

    @property
    def fingerprint(self) -> str:
        """Identifies the model, in process or through Triton; or both, if none was named."""
        return self._pipeline.manifest.fingerprint

    @property
    def hardware(self) -> str:
        """The device and the number format, such as "cpu in int8"."""
        return self._pipeline.backend.hardware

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
        verify: bool | None = None,
        verifier: str | None = None,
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
            verify: Let a small language model check the best few answers. `repair` and `insert`
                do by default, in process, if it can be had.
            verifier: Another language model for that, by hub id or folder.
        """
        task = OrderTask(unit, decoder, keep_first, keep_last, max_sentences, alternatives)
        task = replace(task, language=language, verify=verify, verifier=verifier)
        return self._one(task, document, markdown, pins=pins, chains=chains, candidates=candidates)

    def order_many(
        self, documents: Iterable[Any], **options: Unpack[_OrderOptions]
    ) -> Iterator[Ordering | Any]:
        """Order documents lazily, in batches, in input order. It takes `order`'s options.

        Args:
            on_error: For a document that can't be used, "stop" (the default) raises its
                `DocumentError`, "keep" yields the error in its place, and "skip" leaves it out.
            pins, chains, candidates: Each has one value, or None, for every document.
        """
        return self._many(OrderTask, documents, options, own=("pins", "chains", "candidates"))

    def repair(
        self,
        document: Content,
        *,
        unit: Unit = "sentence",
        language: str | None = None,
        markdown: bool = False,
        min_confidence: float = MIN_CONFIDENCE,
        verify: bool | None = None,
        verifier: str | None = None,
    ) -> Repair:
        """Move only those sentences that are very likely out of place, or raise `DocumentError`.

        Args:
            min_confidence: How sure a move must be. `order` describes the other options.
        """
        task = RepairTask(unit, min_confidence, language=language, verify=verify, verifier=verifier)
        return self._one(task, document, markdown)

    def repair_many(
        self, documents: Iterable[Any], **options: Unpack[_RepairOptions]
    ) -> Iterator[Repair | Any]:
        """Repair documents as `order_many` orders them. It takes `repair`'s options."""
        return self._many(RepairTask, documents, options)

    def insert(
        self,
        document: Content,
        sentence: str,
        *,
        unit: Unit = "sentence",
        language: str | None = None,
        markdown: bool = False,
        max_sentences: int = MAX_SENTENCES,
        verify: bool | None = None,
        verifier: str | None = None,
    ) -> Insertion:
        """Find the place for a new sentence, or raise `DocumentError`. Options are `order`'s."""
        task = InsertTask(unit, max_sentences, language=language, verify=verify, verifier=verifier)
        return self._one(task, document, markdown, insert=sentence)

    def insert_many(
        self, documents: Iterable[Any], sentences: Iterable[str], **options: Unpack[_InsertOptions]
    ) -> Iterator[Insertion | Any]:
        """Insert one sentence into each document, as `order_many` orders them."""
        return self._many(InsertTask, documents, {**options, "insert": sentences}, own=("insert",))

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
        return self._one(task, document, markdown)

    def score_many(
        self, documents: Iterable[Any], **options: Unpack[_ScoreOptions]
    ) -> Iterator[Score | Any]:
        """Score documents as `order_many` orders them. It takes `score`'s options."""
        if unknown := options.keys() - _ScoreOptions.__optional_keys__:
            raise TypeError(f"score_many takes no {', '.join(unknown)}")
        return self._many(ScoreTask, documents, options)

    def stitch(
        self,
        document: Content | bytes | os.PathLike[str],
        *,
        boxes: _Boxes | None = None,
        language: str | None = None,
        verifier: str | None = None,
    ) -> Stitching:
        """Put text from a PDF or OCR in reading order, as prose, or raise `DocumentError`.

        Args:
            document: A list of pieces, a text with form feeds, or a PDF's `Path` or bytes.
            boxes: For each piece of a list, its page, left, top, right and bottom.
        """
        task = StitchTask(language=language, verifier=verifier)
        return self._one(task, document, False, boxes=boxes)

    def stitch_many(
        self, documents: Iterable[Any], **options: Unpack[_StitchOptions]
    ) -> Iterator[Stitching | Any]:
        """Stitch documents as `order_many` orders them. `boxes` has a value for each."""
        return self._many(StitchTask, documents, options, own=("boxes",))

    def prepare(self, task: Task[Any, Result]) -> Task[Any, Result]:
        """For NAON's own use: the task, ready to `run`."""
        return task.prepared(self._engine.server is not None, self._engine.device)

    def run(
        self, task: Task[Any, Result], documents: Iterable[Document[Tag]]
    ) -> Iterator[list[tuple[Tag, Result | DocumentError]]]:
        """For NAON's own use: each document's tag and result, in lists that are ready at once."""
        return self._pipeline.bursts(task, documents)

    def close(self) -> None:
        """Stop the workers and close any connections. A `with` block does this at its end."""
        self._pipeline.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._engine,)

    def _one(
        self, task: Task[Any, Result], content: object, markdown: bool, **own: object
    ) -> Result:
        task = self.prepare(task)
        document = task.document(content, None, 0, markdown, **own)
        return next(_settled(self.run(task, [document]), "stop"))

    def _many(
        self,
        kind: type[Task[Any, Any]],
        contents: Iterable[object],
        options: Mapping[str, Any],
        own: Sequence[str] = (),
    ) -> Iterator[Any]:
        """The options named in `own` give a value for every document. The rest are the task's."""
        rest = dict(options)
        on_error, markdown = rest.pop("on_error", "stop"), rest.pop("markdown", False)
        given = {name: values for name in own if (values := rest.pop(name, None)) is not None}
        check_choice("on_error", on_error, OnError)
        if isinstance(contents, str):
            raise UsageError("got one string where documents were expected; put it in a list")
        if isinstance(contents, Mapping) or hasattr(type(contents), "columns"):
            raise UsageError(
                f"got a {type(contents).__name__} where documents were expected; "
                'pass the column that holds them, such as table["text"]'
            )
        task = self.prepare(kind(**rest))
        documents = (
            task.document(content, None, 0, markdown, **values)
            for content, values in _paired(contents, given)
        )
        return _settled(self.run(task, documents), on_error)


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


def _settled(bursts: Iterator[list[tuple[None, Any]]], on_error: OnError) -> Iterator[Any]:
    for _, result in chain.from_iterable(bursts):
        if not isinstance(result, DocumentError) or on_error == "keep":
            yield result
        elif on_error == "stop":
            raise result
