"""Running a command over a corpus: from its task to its exit status."""

import os
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import typer

from naon.errors import BackendError, NaonError
from naon.jobs.job import Job

if TYPE_CHECKING:
    from naon.jobs.sinks import Show
    from naon.jobs.tally import Tally
    from naon.tasks.task import Task

SOME_ERRORS = 3


def job_for(context: typer.Context, task: "Task[Any, Any]", **own: Any) -> Job:
    """`own` are the fields of `Job` that the command's own options decide."""
    return Job(replace(task, unit=context.obj["reading"].unit), **context.obj, **own)


def run(job: Job, show: "Show | None" = None) -> "Tally":
    """It returns only if all went well. With `show`, that takes standard output's place."""
    hint = "; the same command with --resume finishes the job" if job.output else ""
    try:
        from naon.jobs.run import run_job
        from naon_cli.job_view import summarise, watching

        with watching(job) as (meter, view):
            tally = run_job(job, meter, show or view)
    except KeyboardInterrupt:
        raise NaonError(f"interrupted{hint}") from None
    except BackendError as error:
        raise NaonError(f"{error}{'' if '--resume' in str(error) else hint}") from error
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(1) from None
    summarise(job, meter)
    unseen = [f"{flag} names {path}, which no record has" for path, flag in meter.unseen.items()]
    if tally.damaged or unseen:
        kept = "all that could be read is written" if tally.damaged else "the output is kept"
        raise NaonError("; ".join([*tally.damaged, *sorted(unseen), kept]))
    if tally.counts["errors"] / max(1, tally.counts["documents"]) > job.max_error_rate:
        raise typer.Exit(SOME_ERRORS)
    return tally
