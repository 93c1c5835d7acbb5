"""A folder's pieces on Ray Data. Each actor reads, annotates and writes whole pieces itself.

Only a piece's description and its meter pass through Ray. A piece is committed atomically and
carries on from its last part, so Ray may run it again after losing a worker.
"""

import os
import pickle
from dataclasses import replace
from functools import cached_property

from naon.corpus import files
from naon.errors import NaonError, naming_flags
from naon.jobs.clients import Client
from naon.jobs.job import Job
from naon.jobs.pieces import run_in_folder
from naon.jobs.planning import JobPlan, Piece
from naon.jobs.ray_cluster import connected
from naon.jobs.tally import Meter

# One core can't split, tokenize and match as quickly as a GPU reads.
_CLIENTS_A_GPU = 4


class PieceWorker:
    def __init__(self, job: Job, fingerprint: str, marker: str) -> None:
        """`marker` is a file that every node must see, or its output would stay on that node."""
        self._job, self._fingerprint, self._marker = job, fingerprint, marker

    @cached_property
    def _client(self) -> Client:
        if not files.exists(self._marker):
            raise NaonError(f"a Ray node can't see {self._job.output}; use shared storage")
        client = Client(self._job.engine)
        if client.fingerprint != self._fingerprint:
            raise NaonError("a Ray node has another model than this machine; install the same")
        return client

    @naming_flags()
    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        meter = Meter()
        # A failure goes back as a value, which keeps its one line free of Ray's traceback.
        try:
            run_in_folder(pickle.loads(row["piece"]), self._job, self._client, meter)
        except NaonError as error:
            return {"result": pickle.dumps(NaonError(str(error)))}
        meter.hardware.add(self._client.hardware)
        return {"result": pickle.dumps(meter)}


def run_on_ray(job: Job, plan: JobPlan, fingerprint: str, meter: Meter) -> None:
    rows = [{"piece": pickle.dumps(_portable(piece))} for piece in plan.pieces]
    with connected(str(job.ray)) as ray:
        resources = ray.cluster_resources()
        job, needs = actor_needs(job, resources)
        room = min(int(resources.get(name, 0) / amount) for name, amount in needs.items())
        if not room:
            meter.warn(f"waiting for the Ray cluster to gain a node with room for {needs}")
        results = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
            PieceWorker,
            fn_constructor_args=(job, fingerprint, _anywhere(str(plan.state))),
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
            if isinstance(result := pickle.loads(row["result"]), NaonError):
                raise result
            meter.absorb(result)


def _anywhere(path: str) -> str:
    """Actors have a working folder of their own."""
    return path if files.is_remote(path) else os.path.abspath(files.local(path))


def _portable(piece: Piece) -> Piece:
    sources = [replace(source, path=_anywhere(source.path)) for source in piece.sources]
    paths = (path and _anywhere(path) for path in (piece.output, piece.rejects, piece.state))
    output, rejects, state = paths
    return replace(piece, sources=sources, output=output, rejects=rejects, state=state)


def actor_needs(job: Job, resources: dict[str, float]) -> tuple[Job, dict[str, float]]:
    """The job as an actor runs it, and what each actor needs of a cluster with these resources."""
    engine, gpus = job.engine.anywhere(), resources.get("GPU", 0)
    needs = {"CPU": 1.0}
    if engine.server is None and (engine.device.startswith("cuda") if engine.device else gpus >= 1):
        # Ray fills one GPU before the next, so more clients than cores would leave some idle.
        room = int(resources.get("CPU", 0) // gpus) if gpus else _CLIENTS_A_GPU
        clients = job.clients or max(1, min(_CLIENTS_A_GPU, room))
        # Ray counts in ten-thousandths.
        engine, needs["GPU"] = replace(engine, device="cuda"), 10_000 // clients / 10_000
    elif engine.server is None:
        needs["CPU"] = workers = engine.workers or 1
        engine = replace(engine, device="cpu", workers=workers)
    return replace(job, engine=engine), needs
