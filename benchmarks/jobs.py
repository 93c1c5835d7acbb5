"""Timing NAON itself: the whole job, the client alone, and a new process."""

import gc
import os
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import Future

import numpy as np
from workloads import Workload

from naon.backends.batching import Batch
from naon.engine import Engine
from naon.jobs.job import Job
from naon.jobs.run import run_job
from naon.jobs.tally import Meter
from naon.tasks.order import OrderTask
from naon.tasks.score import ScoreTask


class _Kept:
    """A back end that outlives a job, so that each repeat finds the model warm."""

    def __init__(self, engine: Engine) -> None:
        self._backend = engine.open().backend
        self.manifest, self.batch_tokens = self._backend.manifest, self._backend.batch_tokens
        self.hardware = self._backend.hardware

    def submit(self, batch: Batch) -> Future[np.ndarray]:
        return self._backend.submit(batch)

    def close(self) -> None:
        pass


class Replayed:
    """A back end that costs next to nothing, and pickles. Matching's time depends on the scores,
    so they are real: the model reads some documents of each length, and the others get theirs.
    """

    SAMPLES, hardware = 24, "a replay"

    def __init__(self, engine: Engine, workload: Workload) -> None:
        with engine.open() as pipeline:
            self.manifest, self.batch_tokens = pipeline.manifest, pipeline.backend.batch_tokens
            self._backend, self._samples = pipeline.backend, defaultdict(list)
            WholeJob(self).seconds(workload)
        del self._backend

    def submit(self, batch: Batch) -> Future[np.ndarray]:
        slots = batch.sentence_lengths.shape[1]
        scores = np.zeros((len(batch), 4, slots, slots), np.float32)
        for row, lengths in enumerate(batch.sentence_lengths.tolist()):
            samples = self._samples[n := slots - lengths.count(0)]
            if len(samples) < self.SAMPLES and hasattr(self, "_backend"):
                alone = Batch(batch.input_ids[row, None], batch.sentence_lengths[row, None, :n])
                samples.append(self._backend.submit(alone).result()[0, :, :n, :n])
            scores[row, :, :n, :n] = samples[sum(lengths) % len(samples)]
        answer = Future()
        answer.set_result(scores)
        return answer

    def close(self) -> None:
        pass


class WholeJob:
    """Read, split, tokenize, run the model, match and write, as the commands do."""

    def __init__(self, model: Engine | Replayed, clients: int = 1) -> None:
        self._backend = _Kept(model) if isinstance(model, Engine) else model
        self.manifest, self._clients = self._backend.manifest, clients
        self.cpu_seconds = 0.0
        """What this process spent on the last run."""

    def seconds(self, workload: Workload) -> float:
        output = str(workload.file.with_name("out.jsonl"))
        job = Job(
            OrderTask() if workload.command == "order" else ScoreTask(),
            [str(workload.file)],
            Engine(backend=self._backend),
            output=output,
            overwrite=True,
            clients=self._clients,
        )
        # As the commands do.
        gc.set_threshold(50_000)
        meter, before = Meter(), time.process_time()
        tally = run_job(job, meter)
        self.cpu_seconds = time.process_time() - before
        if (tally.counts["documents"], tally.counts["errors"]) != (len(workload.documents), 0):
            sys.exit(f"the job on {workload.name} didn't finish cleanly")
        return time.monotonic() - meter.started


def new_process(*arguments: str) -> tuple[float, float]:
    """Seconds until `naon`'s first line of output, and its peak memory in MiB."""
    # A child's peak starts from its parent's, so a small process stands between them.
    launch = (
        "import resource, subprocess, sys, time;"
        "started = time.perf_counter();"
        "child = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL);"
        "child.stdout.readline(); first = time.perf_counter() - started; child.stdout.read();"
        "assert child.wait() == 0;"
        "print(first, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    program = os.path.join(os.path.dirname(sys.executable), "naon")
    report = subprocess.check_output([sys.executable, "-c", launch, program, *arguments])
    seconds, peak = map(float, report.split())
    return seconds, peak / (1 << (20 if sys.platform == "darwin" else 10))
