"""Warnings for a result that is as documented, yet probably not what the user meant."""

import re
from collections.abc import Iterator

from naon.jobs.annotating import Outcome
from naon.jobs.job import Job

_NUMBERED = re.compile(r"^[ \t]*\d{1,3}[.)][ \t]", re.MULTILINE)


def hints(outcome: Outcome, job: Job, first: bool) -> Iterator[str]:
    """No message names a record, so that each is given once in a run."""
    record = outcome.record
    if job.sentence and not first and record.source and record.line > 1:
        yield (
            "--sentence goes into each paragraph of a text file; to insert it once, "
            "add --format document"
        )
    plain = record.source is not None and not record.markdown and isinstance(record.document, str)
    if plain and "sentences" in outcome.added and len(_NUMBERED.findall(record.document)) > 1:
        yield (
            "a list's numbers move with their sentences in plain text; to move whole items and "
            "renumber them, add --format markdown"
        )
    if job.to == "text" and outcome.added.get("foreign"):
        yield (
            "some text is in a language that the model wasn't trained on; without --to text, "
            'each such document is marked "foreign"'
        )
