"""What a client knows of a model. Importing this doesn't import torch."""

from dataclasses import dataclass
from typing import Any

from naon.matching.calibration import Calibration
from naon.text.tokenizing import SentenceTokenizer


@dataclass(frozen=True)
class Manifest:
    """All that a client must know of a model. A Triton repository carries it as JSON."""

    system: str
    fingerprint: str
    """A hash of the model folder's contents."""
    tokenizer: str
    """The text of `tokenizer.json`."""
    max_sentence_tokens: int
    max_document_tokens: int
    decoder: str
    """The default `--decoder`."""
    positions: bool
    """Whether the position matrix is the model's own, as against a decoded order written out."""
    calibration: Calibration
    tail_share: float = 0.0
    languages: tuple[str, ...] = ()
    """The codes of those that it was trained on; none if that isn't known."""

    def sentence_tokenizer(self, max_tokens: int | None = None) -> SentenceTokenizer:
        """`max_tokens` may lower the limit for a document."""
        most = min(self.max_document_tokens, max_tokens or self.max_document_tokens)
        return SentenceTokenizer(self.tokenizer, self.max_sentence_tokens, most, self.tail_share)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Manifest":
        calibration = Calibration.from_dict(fields["calibration"])
        languages = tuple(fields.get("languages", ()))
        return cls(**{**fields, "calibration": calibration, "languages": languages})
