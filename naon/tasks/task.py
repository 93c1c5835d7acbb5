"""What a task is: a question about a document, and how the model's matrices answer it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from naon.errors import DocumentError, option
from naon.manifest import Manifest
from naon.matching import Floats, Orders
from naon.options import Unit, check_choice, check_positive
from naon.results import Score, result_keys
from naon.tasks.view import View
from naon.text.document import Document, read_content
from naon.text.language import check_language
from naon.text.splitting import Span

Tag = TypeVar("Tag")
Part = TypeVar("Part")
Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Consecutive sentences of a document, as the model read them in one pass."""

    document: Document[Any]
    start: int
    texts: list[str]
    """The sentences, normalised."""
    ranks: list[int]
    """The model reads them sorted by content; this is the index in `texts` of each."""
    truncated: list[int]
    """The indices in `texts` of those that were cut."""


def given_orders(excerpts: Sequence[Excerpt]) -> Orders:
    """For equally long excerpts, the order that they came in, by rank: [excerpts, n]."""
    return np.argsort(np.array([excerpt.ranks for excerpt in excerpts]), axis=1)


def count_truncated(excerpts: Iterable[Excerpt]) -> int:
    """A sentence that lies in several counts once."""
    return len({excerpt.start + index for excerpt in excerpts for index in excerpt.truncated})


@dataclass(frozen=True)
class Task(ABC, Generic[Part, Result]):
    """Its fields are its options. Each pass gives a `Part`, and a document's parts its `Result`."""

    name: ClassVar[str]
    """Of the command and of `Orderer`'s method."""
    result_type: ClassVar[type]
    """Its fields are the keys that a command writes."""
    on_request: ClassVar[Mapping[str, str]] = {}
    """The keys that are written only with an option, each with that option's name."""
    rewrites: ClassVar[bool] = True
    """Whether a result holds the document anew, in `sentences` and `text`."""
    abstains: ClassVar[bool] = False
    """Whether a document in a language that the model doesn't know gets the result of no parts."""

    unit: Unit = "sentence"
    language: str | None = field(default=None, kw_only=True)
    """Decides the rules for splitting, and the model. Without it, each document's is guessed."""

    def __post_init__(self) -> None:
        check_choice("unit", self.unit, Unit)
        check_language(self.language)
        check_positive(option("max_sentences"), self.limit)

    @property
    def limit(self) -> int | None:
        """The most sentences that a document may have, for a task with that option."""
        return getattr(self, "max_sentences", None)

    def resumed(self, began: Mapping[str, Any]) -> Self:
        """The task for a job that began with these options, if it leaves any to `prepared`."""
        return self

    def prepared(self, remote: bool, device: str | None) -> Self:
        """The task with whatever else it needs at hand, and no option left open.

        It is called before the first document. `remote` says whether a server runs the model.
        """
        return self

    def view(self, result: Result, given: list[str]) -> View:
        """`given` are the document's sentences as they came."""
        return View("done", [])

    def outdated(self, result: Any, earlier: Mapping[str, Any]) -> set[str]:
        """The keys of a record's earlier results that this one makes untrue."""
        order, before = getattr(result, "order", None), earlier.get("sentences")
        same = before == result.sentences if before else order and order == sorted(order)
        scored = {each.name for each in fields(Score)} - {"truncated", "foreign"}
        return result_keys() - scored if same else result_keys()

    def drops(self, result: Result) -> str | None:
        """Why the document is left out of the output, if it is."""
        return None

    def counted(self, result: Result) -> Iterable[str]:
        """The names of the counts that the result adds one to. Resume states store them."""
        return ()

    def summary(self, counts: Counter[str]) -> list[str]:
        """Phrases for a job's last line. `counts` also has "dropped"."""
        return []

    def histogram(self, counts: Counter[str]) -> dict[str, int]:
        """Labelled bars to draw above that line."""
        return {}

    def document(
        self, content: object, tag: Tag, tag_bytes: int = 0, markdown: bool = False, **own: object
    ) -> Document[Tag]:
        """`own` is what the document brings besides its sentences, such as its pins."""
        try:
            found = read_content(
                content, tag, self.unit, self.limit, self.language, markdown, tag_bytes
            )
            return self.complete(found, own)
        except DocumentError as error:
            return Document([], tag, tag_bytes, error=error.with_traceback(None))

    def complete(self, document: Document[Tag], own: dict[str, object]) -> Document[Tag]:
        """The document with what it brings of its own. May raise `DocumentError`."""
        return document

    @abstractmethod
    def requests(self, document: Document[Any]) -> list[Span]:
        """The first and the end sentence of each pass through the model."""

    @abstractmethod
    def decode(self, manifest: Manifest, scores: Floats, excerpts: list[Excerpt]) -> Iterable[Part]:
        """A part for each of some excerpts, of equal length and constraints.

        scores: [excerpts, 4, n, n], as `naon.matching` describes, with sentences by rank.
        """

    @abstractmethod
    def result(self, document: Document[Any], parts: list[Part]) -> Result: ...

    def answer(self, pipeline: Any, document: Document[Any], parts: list[Part]) -> Result:
        """The result, for a task that may ask more of the `Pipeline` that read the document."""
        return self.result(document, parts)


class WholeDocumentTask(Task[Result, Result]):
    """Reads each document in one pass, and takes what `decode` gives for the result."""

    def requests(self, document: Document[Any]) -> list[Span]:
        return [(0, len(document.sentences))]

    def result(self, document: Document[Any], parts: list[Result]) -> Result:
        return parts[0]
