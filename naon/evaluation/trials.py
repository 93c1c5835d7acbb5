"""What a system is asked, and what it answered."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

from naon.corpus.passages import read_documents
from naon.errors import NaonError
from naon.evaluation.plan import Evaluation
from naon.matching import Floats
from naon.text.tokenizing import normalise

Progress = Callable[[str, int, int], None]
"""Takes what is being done, how many documents are done, and how many there are."""


@dataclass(frozen=True)
class Trial:
    """A document in its true order, and the shuffle of it that a system is shown."""

    id: str
    sentences: list[str]
    """Empty if only stored predictions are at hand."""
    shuffle: list[int]
    """The true position of each sentence shown."""
    number: int = 1

    def __str__(self) -> str:
        return self.id or f"number {self.number}"

    @property
    def shown(self) -> list[str]:
        return [self.sentences[position] for position in self.shuffle]


@dataclass(frozen=True)
class Prediction:
    """One document's result. None marks what this kind of system doesn't give."""

    id: str
    order: list[int]
    """True positions, in predicted order. Always a permutation."""
    mismatch: bool = False
    """Whether the system's own answer was no permutation, and had to be completed."""
    confidence: float | None = None
    repeats: int | None = None
    """Before matching, how many positions chose a sentence that another had taken."""
    truncated: int | None = None
    positions: Floats | None = field(default=None, compare=False)
    """Probabilities, [position, true sentence]. Kept only for a report."""


@dataclass(frozen=True)
class Run:
    """One system's predictions for a list of documents."""

    source: str
    predictions: list[Prediction]
    seconds: float | None = None
    details: dict[str, Any] = field(default_factory=dict)


def read_trials(plan: Evaluation, stored: Iterable[Prediction] = ()) -> tuple[list[Trial], int]:
    """The documents to measure, each with its shuffle, and how many others were left out."""
    documents: Iterable[tuple[str, list[str], int]] = ((p.id, [], len(p.order)) for p in stored)
    if plan.file:
        documents = ((name, own, len(own)) for name, own in read_documents(plan.file, plan.reading))
    trials: list[Trial] = []
    rng, skipped = Random(plan.seed), 0
    for name, sentences, n in documents:
        if plan.min_sentences <= n <= plan.max_sentences:
            trials.append(Trial(name, sentences, rng.sample(range(n), n), len(trials) + 1))
        else:
            skipped += 1
        if len(trials) == plan.limit:
            break
    if not trials:
        advice = "check --field, --unit and --max-sentences" if skipped else "it holds no records"
        raise NaonError(
            f"{plan.file or plan.predictions} has no document of {plan.min_sentences} to "
            f"{plan.max_sentences} sentences; {advice}"
        )
    return trials, skipped


def answered(trial: Trial, answer: Sequence[int]) -> Prediction:
    """Make a permutation of any list of true positions.

    What the answer left out follows as it was shuffled, so that it earns no more than chance.
    """
    n = len(trial.shuffle)
    order = list(dict.fromkeys([*(index for index in answer if 0 <= index < n), *trial.shuffle]))
    fair = credit_twins(order, trial.sentences) if trial.sentences else order
    return Prediction(trial.id, fair, mismatch=order != list(answer))


def twins(sentences: Sequence[str]) -> list[int]:
    """For each sentence, the index of the first that is the same but for whitespace."""
    first: dict[str, int] = {}
    return [first.setdefault(normalise(text), index) for index, text in enumerate(sentences)]


def credit_twins(order: Sequence[int], sentences: Sequence[str]) -> list[int]:
    """Renumber identical sentences, which no system can tell apart.

    A copy that stands where any copy belongs is in place. The others count from left to right.
    """
    kind = twins(sentences)
    placed = [kind[sentence] == kind[place] for place, sentence in enumerate(order)]
    unfilled = defaultdict(list)
    for place in reversed(range(len(order))):
        if not placed[place]:
            unfilled[kind[place]].append(place)
    return [
        place if placed[place] else unfilled[kind[sentence]].pop()
        for place, sentence in enumerate(order)
    ]
