"""A caller's document, checked and split."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from naon.errors import DocumentError
from naon.options import Unit
from naon.text.splitting import Span, split

Document = str | Sequence[str]


@dataclass(frozen=True)
class Sentences:
    sentences: list[str]
    spans: list[Span] | None = None
    """Where each sentence lies in the text, if the document was one string."""
    text: str = ""

    def gap_after(self, index: int) -> str:
        """What lay between this sentence and the next, in a document that was one string."""
        return self.text[self.spans[index][1] : self.spans[index + 1][0]] if self.spans else ""


def to_sentences(document: object, unit: Unit, limit: int | None = None) -> Sentences:
    """Raises `DocumentError` for anything but text or a list of strings, or past `limit`."""
    if isinstance(document, str):
        spans = split(document, unit, limit)
        found = Sentences([document[start:end] for start, end in spans], spans, document)
    elif isinstance(document, Sequence | np.ndarray) and not isinstance(document, bytes):
        found = Sentences(list(document))
    else:
        kind = "null" if document is None else type(document).__name__
        raise DocumentError(f"a document is a string or a list of strings, not {kind}")
    if limit is not None and len(found.sentences) > limit:
        raise DocumentError(f"over the limit of {limit} sentences; --max-sentences raises it")
    for index, sentence in enumerate(found.sentences):
        if not isinstance(sentence, str):
            kind = "null" if sentence is None else type(sentence).__name__
            raise DocumentError(f"sentence {index} is {kind}, not a string")
    return found
