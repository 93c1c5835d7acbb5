"""What a run is asked to do, as a value that can be sent to another process. Quick to import."""

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, get_type_hints

from naon.corpus.choices import DEFAULT_READING, Reading
from naon.engine import Engine
from naon.errors import UsageError
from naon.options import OnError, OutputKind

if TYPE_CHECKING:
    from naon.corpus.records import Record
    from naon.jobs.tally import Meter
    from naon.tasks.task import Task

ERROR_TYPES = {"error": str, "file": str, "line": int, "raw": str, "limit": int}
"""The keys of an error record."""


class Shard(NamedTuple):
    """Every `step`-th item, from the one at `first`."""

    first: int = 0
    step: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
        if not found or int(found[1]) >= int(found[2]):
            raise UsageError(f"--shard is {text!r}; write K/N with K from 0 to N-1, such as 0/8")
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.first:05}-of-{self.step:05}"


_WHOLE = Shard()


class OwnField(NamedTuple):
    """Something that a record brings besides its document."""

    name: str
    """What the task calls it."""
    path: str | None
    """Its field, if the user named one."""
    flag: str
    required: bool = False
    """Whether it is a text that every record must have, as against a list that any may."""


class Report(Protocol):
    """A page about a job, with a few documents from each band of results."""

    path: str

    def task(self, task: Any) -> "Task[Any, Any]":
        """The task, with results as detailed as the page needs."""

    def sample(self, outcome: Any, task: Any, kept: list[Any]) -> dict[str, Any] | None:
        """The document as one of a `Tally`'s samples, if it belongs among those `kept`."""

    def page(self, job: "Job", meter: "Meter", fingerprint: str) -> str: ...


@dataclass(frozen=True)
class Job:
    task: "Task[Any, Any]"
    inputs: list[str]
    engine: Engine
    reading: Reading = DEFAULT_READING
    output: str | None = None
    output_field: str = "naon"
    keep_fields: list[str] | None = None
    on_error: OnError = "keep"
    max_error_rate: float = 0.0
    rejects: str | None = None
    """Where the documents go that the task drops."""
    report: Report | None = None
    own_fields: Sequence[OwnField] = ()
    hint: Callable[["Record", Any, bool], str | None] | None = None
    """A warning, if a record (the first or not) and its result suggest a mistake."""
    to: OutputKind | None = None
    """Without it, the output's suffix decides."""
    resume: bool = False
    overwrite: bool = False
    shard: Shard = _WHOLE
    ray: str | None = None
    clients: int | None = None
    allow_new_model: bool = False
    begun_with_keys: Sequence[str] = ()
    """For a resumed job, its `result_types` when it began."""

    def __post_init__(self) -> None:
        paths = [*self.inputs, self.output, self.rejects, self.report and self.report.path]
        mistakes = {
            "give --resume or --overwrite, not both": self.resume and self.overwrite,
            "--allow-new-model needs --resume": self.allow_new_model and not self.resume,
            "Ray Data can't use a ray:// address; give the head's host:port": "://"
            in (self.ray or ""),
            "--output-field needs a name": not self.output_field,
            "standard input can be read only once; give one -": self.inputs.count("-") > 1,
            "a path is empty; is a shell variable unset?": "" in paths,
        }
        for message, made in mistakes.items():
            if made:
                raise UsageError(message)

    @property
    def result_types(self) -> dict[str, Any]:
        """The keys that may be added to a record, in the order of Parquet's columns."""
        types = get_type_hints(self.task.result_type) | ERROR_TYPES
        if self.begun_with_keys:
            return {key: types[key] for key in self.begun_with_keys if key in types}
        asked = asdict(self.task) | {own.name: own.path for own in self.own_fields}
        unasked = {key for key, option in self.task.on_request.items() if not asked.get(option)}
        return {key: kind for key, kind in types.items() if key not in unasked}

    @property
    def settings(self) -> dict[str, Any]:
        """All that affects results but the inputs and the model, by the name a user knows."""
        options = {
            **asdict(self.task),
            **asdict(self.reading),
            "rejects": self.rejects and self.rejects.rstrip("/"),
            "precision": self.engine.precision,
            "shard": f"{self.shard.first}/{self.shard.step}",
            "ray": self.ray is not None,
            "output_field": self.output_field,
            "keep_fields": self.keep_fields,
            "on_error": self.on_error,
            "to": self.to or "json",
        }
        flags = {f"--{name.replace('_', '-')}": value for name, value in options.items()}
        own = {field.flag: field.path for field in self.own_fields}
        return {"the command": self.task.name} | flags | own
