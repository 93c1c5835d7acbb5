"""Records → records with their results, in order and in bounded memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import starmap
from typing import TYPE_CHECKING, Any

from naon.corpus.fields import descend
from naon.corpus.records import Record
from naon.errors import DocumentError, NaonError, TooLongError
from naon.jobs.job import Job
from naon.jobs.schema import ERROR_KEYS
from naon.results import Insertion, Ordering, Repair
from naon.text.document import Document

if TYPE_CHECKING:
    from naon.tasks.pipeline import Pipeline

# These describe `sentences`, and go when a command replaces them.
_OF_AN_ORDER = {each.name for kind in (Ordering, Repair, Insertion) for each in fields(kind)}
_OF_A_SCORE = {"weakest_span", "transitions", "outlier", "foreign"}


@dataclass(slots=True)
class Outcome:
    record: Record
    added: dict[str, Any]
    """What goes under the output field."""
    error: str | None = None
    result: Any = None
    """The task's own, which may hold more than is written."""

    def outdated(self, output_field: str) -> set[str]:
        """The keys of an earlier run's result that this one makes untrue."""
        earlier = self.record.fields.get(output_field)
        if self.error is not None or not earlier:
            return set()
        ordered = "sentences" in self.added
        # A document too long to order can be scored, and is still not ordered.
        mended = earlier.get("error") and (ordered or not _too_long(earlier))
        return {*(_OF_AN_ORDER if ordered else _OF_A_SCORE), *(ERROR_KEYS if mended else ())}

    def merged(self, output_field: str) -> dict[str, Any]:
        earlier, gone = self.record.fields.get(output_field, {}), self.outdated(output_field)
        return {key: value for key, value in earlier.items() if key not in gone} | self.added


def _too_long(stored: dict[str, Any]) -> bool:
    # Release 0.1.0 wrote no `limit`, and always these words.
    first_release = str(stored["error"]).endswith("--max-sentences raises it")
    return stored.get("limit") is not None or first_release


def earlier_error(record: Record, output_field: str) -> str | None:
    """For an error record that the other command piped in, its error."""
    earlier = record.fields.get(output_field)
    if record.document is None and isinstance(earlier, dict) and earlier.get("error"):
        return str(earlier["error"])
    return None


def given_sentences(record: Record, job: Job) -> list[str]:
    """A record's sentences, split again to be shown."""
    return job.task.document(record.document, None, 0, record.markdown).sentences


def check_output_field(record: Record, output_field: str) -> None:
    if not isinstance(record.fields.get(output_field, {}), dict):
        raise NaonError(
            f'{record.file}:{record.line}: the field "{output_field}" is there already and '
            "isn't an object; choose another name with --output-field"
        )


def annotate(records: Iterable[Record], job: Job, pipeline: "Pipeline") -> Iterator[list[Outcome]]:
    """Outcomes in bursts, with a wait after each."""
    keys = set(job.result_keys)

    def document(record: Record) -> Document[Record]:
        check_output_field(record, job.output_field)
        found = {name: descend(record.fields, path) for name, path in job.own_fields.items()}
        own = {name: value and value[1] for name, value in found.items()}
        if job.sentence is not None:
            own["insert"] = job.sentence
        elif "insert" in own and found["insert"] is None:
            lack = f'no "{job.own_fields["insert"]}" field; give --insert-field or --sentence'
            return Document([], record, record.size, error=DocumentError(lack))
        content = () if record.error else record.document
        return job.task.document(content, record, record.size, record.markdown, **own)

    def outcome(record: Record, result: Any) -> Outcome:
        if record.error is None and not isinstance(result, DocumentError):
            added, error = result.to_dict(), None
        elif error := earlier_error(record, job.output_field):
            added = {}
        else:
            error = record.error or str(result)
            added = _described(record, error, result)
        return Outcome(record, {key: added[key] for key in added if key in keys}, error, result)

    # A report shows transitions, whether or not the output does.
    task = replace(job.task, transitions=True) if job.report else job.task  # type: ignore[call-arg]
    for burst in pipeline.bursts(task, map(document, records)):
        yield list(starmap(outcome, burst))


def _described(record: Record, error: str, result: object) -> dict[str, Any]:
    if record.unparsed is not None:
        return {"error": error, "file": record.file, "line": record.line, "raw": record.unparsed}
    limit = {"limit": result.limit} if isinstance(result, TooLongError) else {}
    return {"error": error, "line": record.line} | limit
