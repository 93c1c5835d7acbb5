"""Finding a sentence that resembles another in its words, and comes from a different text."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

_WORD = re.compile(r"\w+")


class Lookalikes:
    """The sentences of some texts, searched by the cosine of their TF-IDF vectors."""

    def __init__(self, texts: Sequence[tuple[str, Sequence[str]]]) -> None:
        """Each text is a name and its sentences. Parts of one text have the same name."""
        self._sentences = [sentence for _, sentences in texts for sentence in sentences]
        self._names = np.array([name for name, sentences in texts for _ in sentences])
        self._columns: dict[str, int] = {}
        cells = [
            (row, self._columns.setdefault(word, len(self._columns)), count)
            for row, sentence in enumerate(self._sentences)
            for word, count in _words(sentence).items()
        ]
        rows, columns, counts = np.array(cells, dtype=np.intp).reshape(-1, 3).T
        self._idf = 1 + np.log((1 + len(self._sentences)) / (1 + np.bincount(columns)))
        weights = counts * self._idf[columns]
        weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
        shape = len(self._columns), len(self._sentences)
        self._by_word = csr_array((weights, (columns, rows)), shape)

    def nearest(self, sentence: str, name: str) -> str | None:
        """The most similar sentence that is no copy, and isn't from the text called `name`."""
        known = {self._columns[w]: n for w, n in _words(sentence).items() if w in self._columns}
        columns = np.array(list(known), dtype=np.intp)
        similarity = (self._idf[columns] * list(known.values())) @ self._by_word[columns]
        others = np.flatnonzero(self._names != name)
        ranked = (self._sentences[i] for i in others[(-similarity[others]).argsort(kind="stable")])
        return next((found for found in ranked if _words(found) != _words(sentence)), None)


def _words(sentence: str) -> Counter[str]:
    return Counter(_WORD.findall(sentence.lower()))
