"""Running a job. All that can be refused is refused before the model loads."""

import json
import os
import posixpath
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from naon.corpus import files
from naon.corpus.fields import descend
from naon.corpus.reading import require_field
from naon.corpus.records import Record
from naon.errors import NaonError
from naon.jobs.annotating import check_output_field, earlier_error
from naon.jobs.job import Job
from naon.jobs.pieces import open_sinks, read_sources, run_in_folder, run_piece
from naon.jobs.planning import JobPlan, Piece, make_plan
from naon.jobs.schema import FIRST_RESULT_KEYS
from naon.jobs.sinks import Show
from naon.jobs.state import (
    JobIdentity,
    State,
    cannot_resume,
    find_change,
    load_state,
    locked,
    model_changed,
    stamp_inputs,
)
from naon.jobs.tally import Meter, Tally


def run_job(job: Job, meter: Meter | None = None, show: Show | None = None) -> Tally:
    """Do the job, or raise `NaonError`. With `show`, that takes standard output's place."""
    meter = meter or Meter()
    plan = make_plan(job, meter.warn)
    if job.ray:
        from naon.jobs.ray_cluster import import_ray

        import_ray(job.ray)
    header = JobIdentity(job.settings, stamp_inputs(plan.sources) if plan.state else [])
    # Once before the lock, so that a refused run leaves nothing behind.
    if begun := _state_to_resume(job, plan, header):
        keys = begun.header.result_keys or FIRST_RESULT_KEYS[job.task.name]
        job = replace(job, begun_with_keys=tuple(keys))
    header = replace(header, result_keys=list(job.result_keys))
    sinks = open_sinks(plan.pieces[0], job, show)
    damaged: list[str] = []
    records = _begin_reading(job, plan, Meter(meter.say) if plan.folder else meter, damaged)
    sizes = [source.size for piece in plan.pieces for source in piece.sources]
    meter.size = None if None in sizes else sum(filter(None, sizes))

    if job.report:
        # A folder that can't be made must stop the job now, and not at its end.
        files.make_parent(job.report)

    # With Ray, this process needs the model only to identify it, and may have no GPU.
    engine = job.engine
    if job.ray and not engine.server:
        engine = replace(engine, device="cpu", precision="fp32", workers=1)
    rejects = _rejects_file(plan)
    with (
        locked(plan.state, str(job.output)),
        locked(rejects and f"{rejects}.resume", str(rejects)),
        engine.open() as pipeline,
    ):
        state = _settle_state(job, plan, replace(header, model=pipeline.manifest.fingerprint))
        meter.started = time.monotonic()
        if not job.ray:
            meter.hardware.add(pipeline.backend.hardware)
        if job.ray:
            from naon.jobs.ray_data import run_on_ray

            run_on_ray(job, plan.pieces, pipeline.manifest.fingerprint, meter, str(plan.state))
        elif plan.folder:
            for piece in plan.pieces:
                meter.settle(run_in_folder(piece, job, pipeline, meter))
        else:
            reader = (records, damaged)
            meter.settle(run_piece(plan.pieces[0], job, pipeline, state, sinks, meter, reader))
    if job.report:
        from naon.jobs.report import write_report

        write_report(job.report, job, meter.tally, pipeline.manifest.fingerprint)
    meter.check_language(final=True)
    if not meter.tally.documents and not meter.tally.damaged:
        first, *others = ["standard input" if path == "-" else path for path in job.inputs]
        share = f"shard {job.shard.index}/{job.shard.count} of " if job.shard.count > 1 else ""
        more = " or the other inputs" if others else ""
        meter.warn(f"no records in {share}{first}{more}; check that this is the right input")
    return meter.tally


def _begin_reading(job: Job, plan: JobPlan, meter: Meter, damaged: list[str]) -> Iterator[Record]:
    """The first piece's records, after a look at the first of them."""
    records = require_field(
        read_sources(plan.pieces[0], job, meter, damaged),
        job.reading.field,
        excused=lambda record: earlier_error(record, job.output_field) is not None,
    )
    first = next(records, None)
    if first is None:
        if damaged and len(plan.sources) == 1:
            raise NaonError(damaged[0])
        return records
    check_output_field(first, job.output_field)
    absent = [name for name in job.keep_fields or () if name not in first.fields]
    if absent and first.error is None:
        meter.warn(f"--keep-fields names {', '.join(absent)}, which the first record lacks")
    for name, path in job.own_fields.items():
        if name != "insert" and first.error is None and descend(first.fields, path) is None:
            meter.warn(f"--{name} names {path}, which the first record lacks")
    return chain([first], records)


def _state_to_resume(job: Job, plan: JobPlan, header: JobIdentity) -> State | None:
    """None to start afresh. Refuses to write over anything, or to mix two runs' results."""
    if job.overwrite:
        return None
    first = plan.pieces[0]
    begun = [path for path in (first.output, first.spool) if path and not plan.folder]
    if job.resume and (state := load_state(plan.state)):
        if not plan.folder and not any(map(files.exists, begun)):
            return None
        if change := find_change(state.header, header, job.default_settings):
            raise cannot_resume(str(job.output), change)
        if header.model not in ("", state.header.model) and not job.allow_new_model:
            name = None if job.engine.server else job.engine.model or "default"
            raise model_changed(str(job.output), state.header.model, header.model, name)
        return state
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
            names = (state.header.outputs.get(source.name, []) for source in plan.sources)
            folders = list(filter(None, (job.output, job.rejects)))
            return [posixpath.join(top, name) for name in chain(*names) for top in folders]
    return []


def _rejects_file(plan: JobPlan) -> str | None:
    """In a folder each shard has names of its own, and a stream can be shared."""
    first = plan.pieces[0]
    return first.rejects if first.rejects in first.targets and not plan.folder else None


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


def _settle_state(job: Job, plan: JobPlan, header: JobIdentity) -> State:
    """Under the lock, and with the model known."""
    state = _state_to_resume(job, plan, header)
    if state is None and job.shard.count > 1 and (rejects := _rejects_file(plan)):
        _claim_rejects(rejects, job.shard.index, plan.pieces[0])
    if state is None and plan.folder and plan.state:
        stale = _earlier_outputs(job, plan)
        # In this order, a crash between the steps leaves nothing that could be resumed wrongly.
        files.remove_folder(plan.folder)
        for path in stale:
            files.remove(path)
    state = state or State(plan.state)
    state.header = header
    if plan.folder:
        top = files.local(str(job.output)).rstrip("/")
        for piece in plan.pieces:
            name = str(piece.output).removeprefix(top).lstrip("/")
            header.outputs.setdefault(piece.sources[0].name, []).append(name)
        state.save()
    return state
