"""A folder's pieces on Ray Data. Each actor reads, annotates and writes whole pieces itself.

Only a piece's description and its tally pass through Ray. A piece is committed atomically and
carries on from its last part, so Ray may run it again after losing a worker.
"""

import os
import pickle
from dataclasses import replace
from typing import Any

from naon.corpus import files
from naon.errors import NaonError, naming_flags
from naon.jobs.job import Job
from naon.jobs.pieces import last_checkpoint, open_sinks, run_in_folder
from naon.jobs.planning import Piece
from naon.jobs.ray_cluster import connected
from naon.jobs.state import load_state
from naon.jobs.tally import Meter, Tally
from naon.storage.locate import is_packaged


class PieceWorker:
    def __init__(self, job: Job, fingerprint: str, marker: str) -> None:
        """`marker` is a file that every node must see, or its output would stay on that node."""
        self._job, self._fingerprint, self._marker = job, fingerprint, marker
        self._pipeline: Any = None

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        piece, meter = pickle.loads(row["piece"]), Meter()
        # A failure goes back as a value, which keeps its one line free of Ray's traceback.
        try:
            with naming_flags():
                self._open()
                meter.hardware.add(self._pipeline.backend.hardware)
                result: Tally | NaonError = run_in_folder(piece, self._job, self._pipeline, meter)
        except NaonError as error:
            result = NaonError(str(error))
        return {
            "result": pickle.dumps((result, piece.sources[0].size, meter.resumed, meter.hardware))
        }

    def _open(self) -> None:
        if self._pipeline is None:
            if not files.exists(self._marker):
                raise NaonError(f"a Ray node can't see {self._job.output}; use shared storage")
            self._pipeline = self._job.engine.open()
        if self._pipeline.manifest.fingerprint != self._fingerprint:
            raise NaonError("a Ray node has another model than this machine; install the same")


def run_on_ray(job: Job, pieces: list[Piece], fingerprint: str, meter: Meter, marker: str) -> None:
    rows = []
    for piece in pieces:
        if tally := _finished(piece, job):
            _count(meter, tally, piece.sources[0].size, tally.documents)
        else:
            rows.append({"piece": pickle.dumps(_portable_piece(piece))})
    if not rows:
        return
    with connected(str(job.ray)) as ray:
        resources = ray.cluster_resources()
        job, needs = _portable_job(job, resources)
        room = min(int(resources.get(name, 0) // amount) for name, amount in needs.items())
        if not room:
            meter.warn(f"waiting for the Ray cluster to gain a node with room for {needs}")
        results = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
            PieceWorker,
            fn_constructor_args=(job, fingerprint, _anywhere(marker)),
            compute=ray.data.ActorPoolStrategy(
                min_size=1,
                initial_size=max(1, min(room, len(rows))),
                max_size=len(rows),
                max_tasks_in_flight_per_actor=1,
            ),
            num_cpus=needs["CPU"],
            num_gpus=needs.get("GPU", 0),
        )
        for row in results.iter_rows():
            result, size, resumed, hardware = pickle.loads(row["result"])
            if isinstance(result, NaonError):
                raise result
            meter.hardware |= hardware
            _count(meter, result, size, resumed)


def _count(meter: Meter, tally: Tally, size: int | None, resumed: int) -> None:
    meter.resumed += resumed
    meter.advance(size or 0)
    meter.settle(tally)


def _finished(piece: Piece, job: Job) -> Tally | None:
    state = load_state(piece.state)
    # While the parts are there, they may still have to be joined.
    if state is None or files.exists(str(piece.spool)):
        return None
    last = last_checkpoint(state, open_sinks(piece, job))
    return last.tally if last.done else None


def _anywhere(path: str) -> str:
    """Actors have a working folder of their own."""
    return path if files.is_remote(path) else os.path.abspath(files.local(path))


def _portable_piece(piece: Piece) -> Piece:
    return replace(
        piece,
        sources=[replace(source, path=_anywhere(source.path)) for source in piece.sources],
        output=piece.output and _anywhere(piece.output),
        rejects=piece.rejects and _anywhere(piece.rejects),
        state=piece.state and _anywhere(piece.state),
    )


def _portable_job(job: Job, resources: dict[str, float]) -> tuple[Job, dict[str, int]]:
    """The job as an actor runs it, and what each actor needs of the cluster."""
    engine = job.engine
    if engine.server:
        # The actors don't have this process's environment, where a secret may be.
        header = [f"{name}: {value}" for name, value in engine.headers.items()]
        ca_file = engine.ca_file and engine.ca_file.absolute()
        return replace(job, engine=replace(engine, header=header, ca_file=ca_file)), {"CPU": 1}
    model = engine.model
    if model and not is_packaged(model) and os.path.exists(model):
        model = os.path.abspath(model)
    on_gpu = engine.device.startswith("cuda") if engine.device else resources.get("GPU", 0) >= 1
    if on_gpu:
        engine = replace(engine, model=model, device="cuda")
        return replace(job, engine=engine), {"CPU": 1, "GPU": 1}
    engine = replace(engine, model=model, device="cpu", workers=engine.workers or 1)
    return replace(job, engine=engine), {"CPU": engine.workers or 1}
