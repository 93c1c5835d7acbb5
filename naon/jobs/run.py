"""Running a job. All that can be refused is refused before the model loads."""

import json
import os
import posixpath
import time
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain

from naon.corpus import files
from naon.corpus.reading import require_field
from naon.engine import Engine
from naon.errors import NaonError
from naon.jobs.annotating import check_output_field, earlier_error
from naon.jobs.clients import Client, Clients
from naon.jobs.job import Job
from naon.jobs.pieces import Reader, open_sinks, run_in_folder, run_piece
from naon.jobs.planning import JobPlan, Piece, is_text, make_plan
from naon.jobs.ray_cluster import import_ray
from naon.jobs.ray_data import run_on_ray
from naon.jobs.sinks import Show, set_aside
from naon.jobs.state import (
    FIRST_RESULT_KEYS,
    JobIdentity,
    State,
    cannot_resume,
    find_change,
    load_state,
    locked,
    stamp_inputs,
)
from naon.jobs.tally import Meter, Tally

_TRY_FAST = "the default model is slow on a CPU; --model fast is far quicker, and less accurate"


def run_job(job: Job, meter: Meter | None = None, show: Show | None = None) -> Tally:
    """Do the job, or raise `NaonError`. With `show`, that takes standard output's place."""
    meter = meter or Meter()
    plan = make_plan(job, meter.warn)
    if job.ray:
        import_ray(job.ray)
    inputs = stamp_inputs(plan.sources) if plan.state else []
    # Once before the lock, so that a refused run leaves nothing behind.
    job = _completed(job, plan, _state_to_resume(job, plan), inputs)
    first = plan.pieces[0]
    sinks, reader = open_sinks(first, job, show), _begin_reading(job, plan, meter)
    sizes = [source.size for piece in plan.pieces for source in piece.sources]
    meter.size = None if None in sizes else sum(filter(None, sizes))
    if job.engine.server is None and job.engine.model in (None, "default"):
        meter.if_slow = _TRY_FAST
    if job.report:
        # A folder that can't be made must stop the job now, and not at its end.
        files.make_parent(job.report.path)

    # In a folder each shard has names of its own, and a stream can be shared.
    rejects = first.rejects if first.rejects in first.targets and not plan.folder else None
    with (
        locked(plan.state, str(job.output)),
        locked(rejects and f"{rejects}.resume", str(rejects)),
        closing(_open(job)) as client,
    ):
        job, fingerprint = replace(job, task=client.prepare(job.task)), client.fingerprint
        header = JobIdentity(job.settings, inputs, fingerprint, result_keys=list(job.result_types))
        state = _settle_state(job, plan, header, rejects)
        meter.started = time.monotonic()
        meter.hardware = set() if job.ray else {client.hardware}
        if job.ray:
            run_on_ray(job, plan, fingerprint, meter)
        elif plan.folder:
            for piece in plan.pieces:
                meter.settle(run_in_folder(piece, job, client, meter))
        else:
            meter.settle(run_piece(first, job, client, meter, state, sinks, reader))
    if job.report:
        _write_report(job.report.path, job.report.page(job, meter, fingerprint), job, meter)
    _look_back(job, plan, meter)
    return meter.tally


def _open(job: Job) -> Client | Clients:
    engine = job.engine
    if not job.ray and job.clients and job.clients > 1:
        return Clients(engine, job.clients)
    if job.ray and engine.server is None:
        # This process needs the model only to identify it, and may have no GPU.
        engine = replace(engine, device="cpu", precision="auto", workers=1)
    return Client(engine)


def _completed(job: Job, plan: JobPlan, begun: State | None, inputs: list[list[str]]) -> Job:
    """The job with what the user left open: as it began, if it is resumed."""
    if begun is None:
        as_text = job.task.rewrites and not plan.folder and is_text(job.output or "")
        return replace(job, to=job.to or ("text" if as_text else "json"))
    settings = begun.header.settings
    began = {flag.removeprefix("--").replace("-", "_"): value for flag, value in settings.items()}
    job = replace(
        job,
        task=job.task.resumed(began),
        to=job.to or began.get("to"),
        begun_with_keys=begun.header.result_keys or FIRST_RESULT_KEYS,
    )
    _check_unchanged(job, begun.header, JobIdentity(job.settings, inputs))
    return job


def _check_unchanged(job: Job, old: JobIdentity, new: JobIdentity) -> None:
    defaults = Job(type(job.task)().resumed({}), [], Engine()).settings
    if change := find_change(old, new, defaults):
        raise cannot_resume(str(job.output), change)
    if new.model not in ("", old.model) and not job.allow_new_model:
        raise NaonError(
            f"can't resume {job.output}: the model has changed from {old.model[:12]} to "
            f"{new.model[:12]}, as it may with an upgrade; add --allow-new-model to finish with "
            "the new one, or start again with --overwrite"
        )


def _begin_reading(job: Job, plan: JobPlan, meter: Meter) -> Reader:
    """The first piece's records, after a look at the first of them."""
    meter.unseen = dict.fromkeys(set(job.keep_fields or ()) - {job.output_field}, "--keep-fields")
    meter.unseen |= {own.path: own.flag for own in job.own_fields if own.path and not own.required}
    # A folder's pieces are read anew, so this look isn't progress.
    watch = Meter(unseen=meter.unseen) if plan.folder else meter
    reader = Reader(plan.pieces[0].sources, job, watch)
    records = require_field(
        reader.records,
        job.reading.field,
        excused=lambda record: earlier_error(record, job.output_field) is not None,
        also={own.flag: own.path for own in job.own_fields if own.path and own.required},
    )
    if (first := next(records, None)) is None:
        if reader.damaged and len(plan.sources) == 1:
            raise NaonError(reader.damaged[0])
        return reader
    check_output_field(first, job.output_field)
    for path, flag in meter.unseen.items():
        meter.warn(f"{flag} names {path}, which the first record lacks")
    reader.records = chain([first], records)
    return reader


def _look_back(job: Job, plan: JobPlan, meter: Meter) -> None:
    """Warn of an empty input, and leave in `meter.unseen` only what no shard's records have."""
    if not meter.count("documents"):
        meter.unseen.clear()
        first, *others = ["standard input" if path == "-" else path for path in job.inputs]
        share = f"shard {job.settings['--shard']} of " if job.shard.step > 1 else ""
        more = " or the other inputs" if others else ""
        if not meter.tally.damaged:
            meter.warn(f"no records in {share}{first}{more}; check that this is the right input")
    # Ray's actors read the records, and a resumed job passes over finished files.
    read = () if job.ray or meter.resumed else plan.sources
    rest = [each for each in plan.everything if each.size is not None and each not in read]
    for _ in Reader(rest if meter.unseen else [], job, Meter(unseen=meter.unseen)).records:
        if not meter.unseen:
            break


def _write_report(path: str, page: str, job: Job, meter: Meter) -> None:
    data = page.encode(errors="replace")
    if job.resume and files.exists(path):
        with files.open_bytes(path) as file:
            if file.read(len(data) + 1) != data:
                set_aside(meter.warn, path, 0)
    with files.committing(path) as file:
        file.write(data)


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
            names = (state.header.outputs.get(source.name, []) for source in plan.sources)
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


def _settle_state(job: Job, plan: JobPlan, header: JobIdentity, rejects: str | None) -> State:
    """Under the lock, and with the model known."""
    if state := _state_to_resume(job, plan):
        _check_unchanged(job, state.header, header)
    elif plan.folder:
        stale = _earlier_outputs(job, plan)
        # In this order, a crash between the steps leaves nothing that could be resumed wrongly.
        files.remove_folder(plan.folder)
        for path in stale:
            files.remove(path)
    elif rejects and job.shard.step > 1:
        _claim_rejects(rejects, job.shard.first, plan.pieces[0])
    state = State(plan.state, header, state.checkpoints if state else [])
    if plan.folder:
        top = files.local(str(job.output)).rstrip("/")
        for piece in plan.pieces:
            name = str(piece.output).removeprefix(top).lstrip("/")
            header.outputs.setdefault(piece.sources[0].name, []).append(name)
        state.save()
    return state
