"""Whether a job starts afresh or carries on. It refuses to overwrite, or to mix two runs."""

import json
import os
import posixpath
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from naon.corpus import files
from naon.corpus.compression import format_suffix
from naon.corpus.sources import MARKDOWN
from naon.engine import Engine
from naon.errors import NaonError
from naon.jobs.job import Job
from naon.jobs.planning import JobPlan, Piece
from naon.jobs.state import FIRST_RESULT_KEYS, State, load_state


def completed(job: Job, plan: JobPlan, inputs: list[list[str]]) -> Job:
    """The job with what the user left open: as it began, if it is resumed."""
    if (begun := _state_to_resume(job, plan)) is None:
        for_text = format_suffix(job.output or "") in (".txt", *MARKDOWN)
        as_text = job.task.rewrites and not plan.folder and for_text
        return replace(job, to=job.to or ("text" if as_text else "json"))
    began = {flag.lstrip("-").replace("-", "_"): value for flag, value in begun.settings.items()}
    job = replace(
        job,
        task=job.task.resumed(began),
        to=job.to or began.get("to"),
        begun_with_keys=begun.result_keys or FIRST_RESULT_KEYS,
    )
    _check_unchanged(job, begun, inputs)
    return job


def _check_unchanged(job: Job, old: State, inputs: list[list[str]]) -> None:
    """An option that `old` lacks had its default."""
    defaults = Job(type(job.task)().resumed({}), [], Engine()).settings
    for name, value in job.settings.items():
        before = old.settings.get(name, defaults.get(name))
        # A run that stops at its first error has written nothing that the other choices wouldn't.
        if before != value and (name, before) != ("--on-error", "stop"):
            raise cannot_resume(job, f"{name} has changed from {_spell(before)} to {_spell(value)}")
    if [name for name, _ in old.inputs] != [name for name, _ in inputs]:
        raise cannot_resume(job, "the list of input files has changed")
    for (name, before), (_, stamp) in zip(old.inputs, inputs, strict=True):
        if before != stamp:
            raise cannot_resume(job, f"the input has changed ({name})")


def cannot_resume(job: Job, reason: str) -> NaonError:
    return NaonError(
        f"can't resume {job.output}: {reason}; undo that, or start again with --overwrite"
    )


def _spell(value: object) -> str:
    if value is None or isinstance(value, bool):
        return "given" if value else "not given"
    return ",".join(value) if isinstance(value, list) else str(value)


def _state_to_resume(job: Job, plan: JobPlan) -> State | None:
    """None to start afresh. Refuses to write over anything."""
    if job.overwrite:
        return None
    first = plan.pieces[0]
    begun = [path for path in (first.output, first.spool) if path and not plan.folder]
    if job.resume and (state := load_state(plan.state)):
        return state if plan.folder or any(map(files.exists, begun)) else None
    targets = [path for piece in plan.pieces for path in piece.targets]
    for path in filter(files.exists, [*targets, *_earlier_outputs(job, plan), *begun[1:]]):
        if not job.resume:
            raise NaonError(f"{path} exists; add --resume to finish it or --overwrite to redo it")
        if files.is_remote(path) or os.path.getsize(path):
            raise NaonError(
                f"can't resume: {path} exists, but the state that goes with it ({plan.state}) "
                "doesn't; start again with --overwrite"
            )
    return None


def _earlier_outputs(job: Job, plan: JobPlan) -> list[str]:
    """What the last run wrote in the folder for these inputs. With Ray the names differ."""
    with suppress(NaonError):
        if plan.folder and (state := load_state(plan.state)):
            names = (state.outputs.get(source.name, []) for source in plan.sources)
            folders = list(filter(None, (job.output, job.rejects)))
            return [posixpath.join(top, name) for name in chain(*names) for top in folders]
    return []


def _claim_rejects(rejects: str, shard: int, piece: Piece) -> None:
    """A lock isn't enough: shards may run in turn, each with --overwrite or --resume."""
    note = files.hidden_beside(rejects, ".shard")
    spool = files.canonical(str(piece.spool))
    with suppress(ValueError, TypeError):
        if files.exists(note):
            with files.open_bytes(note) as file:
                owner, its_spool = json.load(file)
            same_output = piece.state is not None and its_spool == spool
            if owner != shard and not same_output and any(map(files.exists, (rejects, its_spool))):
                raise NaonError(
                    f"{rejects} takes the rejects of shard {owner}; give each shard a --rejects "
                    "file of its own, or give folders to -o and --rejects"
                )
    with files.committing(note) as file:
        file.write(json.dumps([shard, spool]).encode())


def settle_state(job: Job, plan: JobPlan, inputs: list[list[str]], model: str) -> State:
    """Under the lock, and with the model's fingerprint known."""
    state = State(plan.state, job.settings, inputs, model, result_keys=list(job.result_types))
    if begun := _state_to_resume(job, plan):
        _check_unchanged(job, begun, inputs)
        if model != begun.model and not job.allow_new_model:
            raise NaonError(
                f"can't resume {job.output}: the model has changed from {begun.model[:12]} to "
                f"{model[:12]}, as it may with an upgrade; add --allow-new-model to finish with "
                "the new one, or start again with --overwrite"
            )
        state.checkpoints = begun.checkpoints
    elif plan.folder:
        stale = _earlier_outputs(job, plan)
        # In this order, a crash between the steps leaves nothing that could be resumed wrongly.
        files.remove_folder(plan.folder)
        for path in stale:
            files.remove(path)
    elif plan.rejects and job.shard.step > 1:
        _claim_rejects(plan.rejects, job.shard.first, plan.pieces[0])
    if plan.folder:
        top = files.local(str(job.output)).rstrip("/")
        for piece in plan.pieces:
            name = str(piece.output).removeprefix(top).lstrip("/")
            state.outputs.setdefault(piece.sources[0].name, []).append(name)
        state.save()
    return state
