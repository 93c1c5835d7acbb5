"""Sentences → token ids, within a model's limits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice

from tokenizers import Tokenizer

# No tokenizer averages this many characters a token, so a cut here spares work and no tokens.
CHARACTERS_PER_TOKEN = 16
# In characters: about 100,000 words, in 20 MiB.
_MAX_KNOWN_SIZE = 800_000
_PROBE = "Ann's pie (1.5 kg) wasn't bad , she said: “try it”."
_UNREADABLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\ud800-\udfff\ufeff\u200b]")


@dataclass(frozen=True)
class Tokens:
    """One document as the model reads it."""

    sentences: list[list[int]]
    truncated: list[int]
    """The indices of the sentences that were cut."""

    @property
    def length(self) -> int:
        return sum(map(len, self.sentences))


def normalise(sentence: str) -> str:
    """What the model sees of a sentence. Stray whitespace would betray its position."""
    if not sentence.isprintable():
        sentence = _UNREADABLE.sub("", sentence)
    elif "  " not in sentence:
        # The space is the only printable whitespace.
        return sentence.strip()
    return " ".join(sentence.split())


def sentence_cap(lengths: Sequence[int], budget: int) -> int:
    """The largest cut that brings sentences of these lengths within `budget` tokens in all."""
    ascending = sorted(lengths)
    for done, length in enumerate(ascending):
        share = budget // (len(ascending) - done)
        if length > share:
            return share
        budget -= length
    return ascending[-1]


class SentenceTokenizer:
    """Gives each sentence its own start and end tokens, and cuts the longest ones first."""

    def __init__(
        self,
        spec: str,
        max_sentence_tokens: int,
        max_document_tokens: int,
        tail_share: float = 0.0,
    ) -> None:
        """`spec` is the text of a `tokenizer.json`; `ModelConfig` describes the rest."""
        self._tokenizer = Tokenizer.from_str(spec)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        # A document that mentions "[SEP]" or "</s>" is only text.
        self._tokenizer.encode_special_tokens = True
        self._max_sentence_tokens = max_sentence_tokens
        self._max_document_tokens = max_document_tokens
        self._tail_share = tail_share
        whole = self._tokenizer.encode(_PROBE)
        inside = [place for place, sequence in enumerate(whole.sequence_ids) if sequence == 0]
        self._start, self._end = whole.ids[: inside[0]], whole.ids[inside[-1] + 1 :]
        self._known: dict[str, tuple[int, ...]] = {}
        self._known_size = 0
        # Most tokenizers treat each word alone, so words can be looked up, several times quicker.
        self._by_word = self._join([_PROBE.split()]) == [whole.ids]

    def encode(self, documents: Sequence[Sequence[str]]) -> list[Tokens]:
        """Tokenize documents of normalised sentences, all in one call."""
        limit = self._max_sentence_tokens * CHARACTERS_PER_TOKEN
        texts = [self._clip(sentence, limit) for document in documents for sentence in document]
        ids = iter(self._join([text.split() if self._by_word else [text] for text in texts]))
        whole = 2 * limit if self._tail_share else limit
        return [
            self._cut(list(islice(ids, len(document))), [len(s) > whole for s in document])
            for document in documents
        ]

    def _clip(self, sentence: str, limit: int) -> str:
        """`limit` characters from each end that is read."""
        if not self._tail_share:
            return sentence[:limit]
        return f"{sentence[:limit]} {sentence[-limit:]}" if len(sentence) > 2 * limit else sentence

    def _join(self, sentences: list[list[str]]) -> list[list[int]]:
        """Each sentence's ids, from those of its pieces."""
        if self._known_size > _MAX_KNOWN_SIZE:
            # Replaced and not cleared, since another thread may be reading it.
            self._known, self._known_size = {}, 0
        known = self._known
        new = list(set(chain.from_iterable(sentences)).difference(known))
        encodings = self._tokenizer.encode_batch_fast(new, add_special_tokens=False)
        known.update({piece: tuple(found.ids) for piece, found in zip(new, encodings, strict=True)})
        self._known_size += sum(map(len, new))
        return [
            [*self._start, *chain.from_iterable(map(known.__getitem__, pieces)), *self._end]
            for pieces in sentences
        ]

    def _cut(self, sentences: list[list[int]], clipped: list[bool]) -> Tokens:
        cap = self._max_sentence_tokens
        if len(sentences) * cap > self._max_document_tokens:
            lengths = [min(len(ids), cap) for ids in sentences]
            cap = max(3, sentence_cap(lengths, self._max_document_tokens))
        tail = max(1, int(cap * self._tail_share))
        # A tokenizer that adds no start token gives nothing for an empty sentence.
        cut = [
            ids[: cap - tail] + ids[-tail:] if len(ids) > cap else ids or [0] for ids in sentences
        ]
        return Tokens(cut, [i for i, ids in enumerate(sentences) if clipped[i] or len(ids) > cap])
