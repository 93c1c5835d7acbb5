"""Documents → their orders."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from naon.errors import DocumentError, UsageError
from naon.manifest import Manifest
from naon.matching import Floats, Orders
from naon.matching.calibration import confidence_features, sigmoid
from naon.matching.decoders import match
from naon.options import MAX_SENTENCES, Decoder, Unit, check_choice, check_positive
from naon.results import Ordering
from naon.tasks.pipeline import Pipeline, Request, input_positions
from naon.text.document import Sentences, to_sentences
from naon.text.splitting import SEPARATORS

_Request = Request[Sentences | DocumentError]


@dataclass(frozen=True)
class OrderOptions:
    unit: Unit = "sentence"
    decoder: Decoder | None = None
    keep_first: bool = False
    keep_last: bool = False
    max_sentences: int = MAX_SENTENCES

    def __post_init__(self) -> None:
        check_choice("unit", self.unit, Unit)
        check_positive("max_sentences", self.max_sentences)
        for name in ("keep_first", "keep_last"):
            if (value := getattr(self, name)) not in (True, False):
                raise UsageError(f"{name} is {value!r}; it must be True or False")
        if self.decoder is not None:
            check_choice("decoder", self.decoder, Decoder)


def decode_orders(
    manifest: Manifest,
    scores: Floats,
    decoder: str | None,
    first: Orders | None = None,
    last: Orders | None = None,
) -> tuple[Orders, Floats]:
    """The order and the confidence of each of some equally long documents."""
    orders = match(scores, decoder or manifest.decoder, first, last)
    features = confidence_features(scores, orders, first is not None, last is not None)
    return orders, sigmoid(features @ np.array(manifest.calibration.confidence)).round(4)


def order_documents(
    pipeline: Pipeline, documents: Iterable[object], options: OrderOptions
) -> Iterator[Ordering | DocumentError]:
    manifest = pipeline.backend.manifest

    def decode(scores: Floats, requests: list[_Request]) -> Iterator[tuple[list[int], float]]:
        rank = input_positions(requests)
        first = rank[:, 0] if options.keep_first else None
        last = rank[:, -1] if options.keep_last else None
        orders, confidences = decode_orders(manifest, scores, options.decoder, first, last)
        for request, order, confidence in zip(
            requests, orders.tolist(), confidences.tolist(), strict=True
        ):
            yield [request.ranks[sentence] for sentence in order], confidence

    for request in pipeline.run((_request(document, options) for document in documents), decode):
        yield _result(request, options)


def _request(document: object, options: OrderOptions) -> _Request:
    try:
        found = to_sentences(document, options.unit, options.max_sentences)
    except DocumentError as error:
        return Request(error.with_traceback(None))
    if len(found.sentences) - options.keep_first - options.keep_last < 2:
        return Request(found, held=sum(map(len, found.sentences)))
    return Request(found, found.sentences)


def _result(request: _Request, options: OrderOptions) -> Ordering | DocumentError:
    found = request.tag
    if isinstance(found, DocumentError):
        return found
    if isinstance(request.answer, DocumentError):
        return request.answer
    order, confidence = request.answer or (list(range(len(found.sentences))), 1.0)
    sentences = [found.sentences[index] for index in order]
    text = None if found.spans is None else _joined(sentences, found, options)
    return Ordering(order, sentences, confidence, text, len(request.truncated))


def _joined(sentences: list[str], found: Sentences, options: OrderOptions) -> str:
    """A held title or closing line keeps the break that set it apart."""
    gaps = [SEPARATORS[options.unit]] * (len(sentences) - 1)
    for held, index in ((options.keep_first, 0), (options.keep_last, len(gaps) - 1)):
        if held and gaps and (gap := found.gap_after(index)).splitlines() not in ([], [gap]):
            gaps[index] = gap
    return "".join(chain.from_iterable(zip_longest(sentences, gaps, fillvalue="")))
