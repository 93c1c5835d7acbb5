"""Private. Score matrices → a permutation, a confidence and a score, in NumPy and SciPy only.

Functions here take documents of equal length together, as `scores`, [documents, 4, n, n].
The four matrices hold log-probabilities:

POSITION[k, j]: position k holds sentence j (Eq. 12; each row sums to 1).
BEFORE[i, j]: sentence i comes somewhere before sentence j.
SUCCESSOR[i, j]: i is followed by j (rows sum to 1; the diagonal is "by none of these").
PREDECESSOR[i, j]: j follows i (columns sum to 1; the diagonal is "follows none of these").

`orders`, [documents, n], gives the sentence at each position.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

POSITION, BEFORE, SUCCESSOR, PREDECESSOR = range(4)

Floats = NDArray[np.floating]
Orders = NDArray[np.intp]
Read = Callable[[list[list[str]]], list[Floats]]
"""The matrices of each list of sentences, numbered as it has them."""
