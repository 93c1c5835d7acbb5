"""Running a job. All that can be refused is refused before the model loads."""

import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain

from naon.corpus import files
from naon.corpus.reading import require_field
from naon.errors import NaonError
from naon.jobs.annotating import check_output_field, earlier_error
from naon.jobs.clients import Client, Clients
from naon.jobs.job import Job
from naon.jobs.pieces import Reader, open_sinks, run_in_folder, run_piece
from naon.jobs.planning import JobPlan, make_plan
from naon.jobs.ray_cluster import import_ray
from naon.jobs.ray_data import run_on_ray
from naon.jobs.resuming import completed, settle_state
from naon.jobs.sinks import Show, set_aside
from naon.jobs.state import locked, stamp_inputs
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
    job = completed(job, plan, inputs)
    first = plan.pieces[0]
    sinks, reader = open_sinks(first, job, show), _begin_reading(job, plan, meter)
    if plan.folder:
        # Its pieces are read anew, so that look wasn't progress.
        meter.read = 0
    sizes = [source.size for piece in plan.pieces for source in piece.sources]
    meter.size = None if None in sizes else sum(filter(None, sizes))
    if job.engine.server is None and job.engine.model in (None, "default"):
        meter.if_slow = _TRY_FAST
    if job.report:
        # A folder that can't be made must stop the job now, and not at its end.
        files.make_parent(job.report.path)

    with (
        locked(plan.state, str(job.output)),
        locked(plan.rejects and f"{plan.rejects}.resume", str(plan.rejects)),
        closing(_open(job)) as client,
    ):
        job = replace(job, task=client.prepare(job.task))
        fingerprint = client.fingerprint
        state = settle_state(job, plan, inputs, fingerprint)
        meter.started = time.monotonic()
        meter.hardware = set() if job.ray else {client.hardware}
        if job.ray:
            run_on_ray(job, plan, fingerprint, meter)
        elif plan.folder:
            for piece in plan.pieces:
                run_in_folder(piece, job, client, meter)
        else:
            run_piece(first, job, client, meter, state, sinks, reader)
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


def _begin_reading(job: Job, plan: JobPlan, meter: Meter) -> Reader:
    """The first piece's records, after a look at the first of them."""
    meter.unseen = dict.fromkeys(set(job.keep_fields or ()) - {job.output_field}, "--keep-fields")
    meter.unseen |= {own.path: own.flag for own in job.own_fields if own.path and not own.required}
    reader = Reader(plan.pieces[0].sources, job, meter)
    excused = partial(earlier_error, output_field=job.output_field)
    records = require_field(reader.records, job.reading.field, excused)
    for own in job.own_fields:
        if own.path and own.required:
            records = require_field(records, own.path, excused, own.flag)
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
    read = set() if job.ray or meter.resumed else set(plan.sources)
    rest = [each for each in plan.everything if each.size is not None and each not in read]
    for _ in Reader(rest if meter.unseen else [], job, meter).records:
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
