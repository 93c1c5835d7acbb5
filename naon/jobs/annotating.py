"""Records → records with their results, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from naon.corpus.records import MIB, Record
from naon.errors import DocumentError, NaonError
from naon.jobs.job import Job

if TYPE_CHECKING:
    from naon.orderer import Orderer

# The orderer bounds the documents that it reads ahead, but not the fields around them.
MAX_WAITING_BYTES = 16 * MIB
_ERROR_KEYS = ("error", "file", "line", "raw")


@dataclass(slots=True)
class Outcome:
    record: Record
    added: dict[str, Any]
    """What goes under the output field."""
    error: str | None = None

    def outdated(self, output_field: str) -> set[str]:
        """The keys of an earlier run's result that this one makes untrue."""
        earlier = self.record.fields.get(output_field)
        if self.error is not None or not earlier:
            return set()
        ordered, error = "order" in self.added, earlier.get("error")
        # A document too long to order can be scored, and is still not ordered.
        mended = error and (ordered or "--max-sentences" not in str(error))
        return {"text" if ordered else "weakest_span", *(_ERROR_KEYS if mended else ())}

    def merged(self, output_field: str) -> dict[str, Any]:
        earlier, gone = self.record.fields.get(output_field, {}), self.outdated(output_field)
        return {key: value for key, value in earlier.items() if key not in gone} | self.added


def earlier_error(record: Record, output_field: str) -> str | None:
    """For an error record that the other command piped in, its error."""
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


def annotate(
    records: Iterator[Record], job: Job, orderer: "Orderer", pause: Callable[[], None]
) -> Iterator[Outcome]:
    """Results come in bursts. `pause` is called after each, before the wait for the next."""
    many = orderer.order_many if job.task.command == "order" else orderer.score_many
    keys = set(job.result_keys)
    waiting: deque[Record] = deque()
    held, delivered, exhausted = 0, False, False

    def documents() -> Iterator[Any]:
        nonlocal held, delivered, exhausted
        while held < MAX_WAITING_BYTES:
            if delivered:
                delivered = False
                pause()
            if (record := next(records, None)) is None:
                exhausted = True
                return
            check_output_field(record, job.output_field)
            waiting.append(record)
            held += record.size
            yield () if record.error else record.document

    while not exhausted:
        for result in many(documents(), on_error="keep", unit=job.reading.unit, **job.task.options):
            record = waiting.popleft()
            held -= record.size
            delivered = True
            if record.error is None and not isinstance(result, DocumentError):
                yield Outcome(record, {k: v for k, v in result.to_dict().items() if k in keys})
            else:
                yield _failed(record, record.error or str(result), job.output_field)


def _failed(record: Record, error: str, output_field: str) -> Outcome:
    if earlier := earlier_error(record, output_field):
        return Outcome(record, {}, earlier)
    if record.unparsed is None:
        return Outcome(record, {"error": error, "line": record.line}, error)
    added = {"error": error, "file": record.file, "line": record.line, "raw": record.unparsed}
    return Outcome(record, added, error)
