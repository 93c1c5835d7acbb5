"""What a run is asked to do, as a value that can be sent to another process. Quick to import."""

import re
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from naon.corpus.choices import DEFAULT_READING, Reading
from naon.engine import Engine
from naon.errors import UsageError
from naon.jobs.schema import ON_REQUEST, result_types
from naon.options import OnError, OutputKind

if TYPE_CHECKING:
    from naon.tasks.task import Task

_SETTINGS = (
    "output_field",
    "keep_fields",
    "on_error",
    "min_score",
    "drop_unscored",
    "sentence",
    "to",
)


@dataclass(frozen=True)
class Shard:
    """Every `count`-th item, from the one at `index`."""

    index: int = 0
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
        if not found or int(found[1]) >= int(found[2]):
            raise UsageError(f"--shard is {text!r}; write K/N with K from 0 to N-1, such as 0/8")
        return cls(int(found[1]), int(found[2]))

    def divide(self, count: int) -> list["Shard"]:
        return [Shard(self.index + k * self.count, self.count * count) for k in range(count)]

    def __str__(self) -> str:
        return f"{self.index:05}-of-{self.count:05}"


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
    min_score: float | None = None
    rejects: str | None = None
    drop_unscored: bool = False
    report: str | None = None
    own_fields: dict[str, str] = field(default_factory=dict)
    """For each thing that a record brings besides its document, such as "pins", its field."""
    sentence: str | None = None
    """For `insert`, one sentence for every record."""
    to: OutputKind = "json"
    resume: bool = False
    overwrite: bool = False
    shard: Shard = Shard()
    ray: str | None = None
    allow_new_model: bool = False
    begun_with_keys: tuple[str, ...] | None = None
    """For a resumed job, its `result_keys` when it began."""

    def __post_init__(self) -> None:
        minimum = self.min_score
        mistakes = {
            "give --resume or --overwrite, not both": self.resume and self.overwrite,
            "--allow-new-model needs --resume": self.allow_new_model and not self.resume,
            "--rejects needs --min-score": self.rejects and minimum is None,
            "--drop-unscored needs --min-score": self.drop_unscored and minimum is None,
            "--min-score runs from 0 to 1": minimum is not None and not 0 <= minimum <= 1,
            "Ray Data can't use a ray:// address; give the head's host:port": "://"
            in (self.ray or ""),
            "--output-field needs a name": not self.output_field,
            "standard input can be read only once; give one -": self.inputs.count("-") > 1,
            "a path is empty; is a shell variable unset?": ""
            in [*self.inputs, self.output, self.rejects, self.report],
        }
        for message, made in mistakes.items():
            if made:
                raise UsageError(message)

    def drops(self, added: dict[str, Any]) -> bool:
        """Whether a document with this result is left out of the output."""
        if "score" not in added:
            return False
        score = added["score"]
        return self.drop_unscored if score is None else score < (self.min_score or 0)

    @property
    def result_keys(self) -> tuple[str, ...]:
        if self.begun_with_keys:
            return self.begun_with_keys
        asked = asdict(self.task) | self.own_fields
        keys = result_types(self.task.result_type)
        return tuple(key for key in keys if key not in ON_REQUEST or asked.get(ON_REQUEST[key]))

    @property
    def default_settings(self) -> dict[str, Any]:
        """`settings` with no option given, which is how a job ran before an option existed."""
        return Job(type(self.task)(), [], Engine()).settings

    @property
    def settings(self) -> dict[str, Any]:
        """All that affects results but the inputs and the model, by the name a user knows."""
        options = asdict(self.task) | {
            "rejects": self.rejects and self.rejects.rstrip("/"),
            "precision": self.engine.precision,
            "shard": f"{self.shard.index}/{self.shard.count}",
            "ray": self.ray is not None,
        }
        for name, path in self.own_fields.items():
            options["insert_field" if name == "insert" else name] = path
        options |= asdict(self.reading) | {name: getattr(self, name) for name in _SETTINGS}
        flags = {f"--{name.replace('_', '-')}": value for name, value in options.items()}
        return {"the command": self.task.name} | flags
