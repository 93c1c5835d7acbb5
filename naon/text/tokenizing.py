"""Sentences → token ids, within a model's limits."""

import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tokenizers import Tokenizer, normalizers, pre_tokenizers

# No tokenizer averages this many characters a token, so a cut here spares work and no tokens.
CHARACTERS_PER_TOKEN = 16
# They take about 25 MiB, unless they are very long.
_MAX_KNOWN_WORDS, _LONGEST_KNOWN = 150_000, 40
_RUN_OR_MARK = re.compile(r"[a-zA-Z0-9]+|.")
_PROBE = "Ann's pie (1.5 kg) wasn't bad , she said: “try it”."
_UNREADABLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\ud800-\udfff\ufeff\u200b]")


class Tokens(NamedTuple):
    """One document as the model reads it."""

    sentences: Sequence[Sequence[int]]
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


class _Words(dict[str, bytes]):
    """Each word's ids, as the bytes of an `array`, which join far quicker than lists do."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._model = tokenizer, tokenizer.model
        # All that BERT's steps do to ASCII is to lower its case, and to part it at each mark.
        self._like_bert = (
            isinstance(tokenizer.normalizer, normalizers.BertNormalizer)
            and tokenizer.normalizer.lowercase
            and isinstance(tokenizer.pre_tokenizer, pre_tokenizers.BertPreTokenizer)
            and all(token.special for token in tokenizer.get_added_tokens_decoder().values())
        )

    def __missing__(self, word: str) -> bytes:
        if not (self._like_bert and word.isascii() and word.isprintable()):
            ids = array("i", self._tokenizer.encode(word, add_special_tokens=False).ids).tobytes()
        elif word.isalnum() or len(word) == 1:
            ids = array("i", [token.id for token in self._model.tokenize(word.lower())]).tobytes()
        else:
            ids = b"".join(map(self.__getitem__, _RUN_OR_MARK.findall(word)))
        if len(self) > _MAX_KNOWN_WORDS:
            self.clear()
        if len(word) <= _LONGEST_KNOWN:
            self[word] = ids
        return ids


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
        ends = whole.ids[: inside[0]], whole.ids[inside[-1] + 1 :]
        self._start, self._end = (array("i", ids).tobytes() for ids in ends)
        self._word = _Words(self._tokenizer).__getitem__
        # Most tokenizers treat each word alone, so words can be looked up, several times quicker.
        self._by_word = self._looked_up(_PROBE).tolist() == whole.ids

    def encode(self, documents: Sequence[Sequence[str]]) -> list[Tokens]:
        """Tokenize documents of normalised sentences, all in one call."""
        limit = self._max_sentence_tokens * CHARACTERS_PER_TOKEN
        texts = [
            self._clip(sentence, limit) if len(sentence) > limit else sentence
            for document in documents
            for sentence in document
        ]
        ids: Iterator[array[int]] = map(self._looked_up, texts)
        if not self._by_word:
            ids = (array("i", found.ids) for found in self._tokenizer.encode_batch_fast(texts))
        whole = 2 * limit if self._tail_share else limit
        return [self._cut(list(islice(ids, len(own))), own, whole) for own in documents]

    def _clip(self, sentence: str, limit: int) -> str:
        """`limit` characters from each end that is read."""
        if not self._tail_share:
            return sentence[:limit]
        return f"{sentence[:limit]} {sentence[-limit:]}" if len(sentence) > 2 * limit else sentence

    def _looked_up(self, text: str) -> "array[int]":
        return array("i", self._start + b"".join(map(self._word, text.split())) + self._end)

    def _cut(self, sentences: "list[array[int]]", texts: Sequence[str], whole: int) -> Tokens:
        """`whole` is the most characters that were read of a text."""
        cap = self._max_sentence_tokens
        if len(sentences) * cap > self._max_document_tokens:
            lengths = [min(len(ids), cap) for ids in sentences]
            cap = max(3, sentence_cap(lengths, self._max_document_tokens))
        tail = max(1, int(cap * self._tail_share))
        # A tokenizer that adds no start token gives nothing for an empty sentence.
        cut = [
            ids[: cap - tail] + ids[-tail:] if len(ids) > cap else ids or [0] for ids in sentences
        ]
        long = [i for i, ids in enumerate(sentences) if len(ids) > cap or len(texts[i]) > whole]
        return Tokens(cut, long)
