"""Records → records with their results, in order and in bounded memory."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import starmap
from typing import Any

from naon.corpus.fields import descend, listed
from naon.corpus.records import Record
from naon.errors import DocumentError, ForeignError, NaonError, TooLongError
from naon.jobs.clients import Client, Clients, Question
from naon.jobs.job import ERROR_TYPES, Job
from naon.tasks.task import Task


@dataclass(slots=True)
class Outcome:
    record: Record
    added: dict[str, Any]
    """What goes under the output field."""
    error: str | None = None
    result: Any = None
    """The task's own, which may hold more than is written."""
    outdated: Collection[str] = ()
    """The keys of an earlier run's result that this one makes untrue."""
    follows: Record | None = None
    """For the first of a file, the last record of the file before."""

    def given(self, task: Task[Any, Any]) -> list[str]:
        """The record's sentences, split again to be shown."""
        return task.document(self.record.document, None, 0, self.record.markdown).sentences


def earlier_error(record: Record, output_field: str) -> str | None:
    """For an error record that another command piped in, its error."""
    earlier = record.fields.get(output_field)
    if record.document is None and isinstance(earlier, dict) and earlier.get("error"):
        return str(earlier["error"])
    return None


def check_output_field(record: Record, output_field: str) -> None:
    if not isinstance(record.fields.get(output_field, {}), dict):
        raise NaonError(
            f'{record.file}:{record.line}: the field "{output_field}" is there already and '
            "isn't an object; choose another name with --output-field"
        )


def held_bytes(record: Record, shares: int) -> int:
    """A row of Parquet keeps its batch in memory, and so the rows of the other `shares`."""
    return record.size * shares if record.row else record.size


def annotate(
    records: Iterable[Record], job: Job, client: Client | Clients, shares: int = 1
) -> Iterator[list[Outcome]]:
    """Outcomes in bursts, with a wait after each."""
    keys, task = job.result_types.keys(), job.report.task(job.task) if job.report else job.task
    named = [(field, field.path) for field in job.own_fields if field.path is not None]

    def question(record: Record) -> Question:
        check_output_field(record, job.output_field)
        asked = {"tag_bytes": held_bytes(record, shares), "markdown": record.markdown}
        for field, path in named:
            if not field.required:
                asked[field.name] = listed(record, path)
            elif found := descend(record.fields, path):
                asked[field.name] = found[1]
            elif record.error is None:
                record = record._replace(error=f'no "{path}" field; {field.flag} names another')
        return {"content": () if record.error else record.document, "tag": record, **asked}

    def outcome(record: Record, result: Any) -> Outcome:
        if record.error is None and not isinstance(result, DocumentError):
            earlier = record.fields.get(job.output_field)
            outdated = _outdated(task, result, earlier) if earlier else ()
            return Outcome(record, written(result.to_dict()), None, result, outdated)
        if error := earlier_error(record, job.output_field):
            return Outcome(record, {}, error)
        error = record.error or str(result)
        return Outcome(record, written({"error": error} | _details(record, result)), error)

    def written(added: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in added.items() if key in keys}

    for burst in client.answer(task, map(question, records)):
        yield list(starmap(outcome, burst))


def _outdated(task: Task[Any, Any], result: Any, earlier: dict[str, Any]) -> set[str]:
    """A document that was too long to rewrite is still so after a task that only reads it."""
    error = str(earlier.get("error") or "")
    # Release 0.1.0 wrote no `limit`, and always these words.
    too_long = earlier.get("limit") is not None or error.endswith("--max-sentences raises it")
    mended = error and (task.rewrites or not too_long)
    return task.outdated(result, earlier) | set(ERROR_TYPES if mended else ())


def _details(record: Record, error: object) -> dict[str, Any]:
    if record.unparsed is not None:
        return {"file": record.file, "line": record.line, "raw": record.unparsed}
    if isinstance(error, ForeignError):
        return {"line": record.line, "foreign": True}
    limit = {"limit": error.limit} if isinstance(error, TooLongError) else {}
    return {"line": record.line} | limit
