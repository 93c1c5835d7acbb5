"""Timing NAON itself: the whole job, the client alone, one document, and a new process."""

import os
import statistics
import subprocess
import sys
import time
import zlib
from collections import defaultdict
from concurrent.futures import Future
from random import Random

import numpy as np
from workloads import Workload

from naon import Orderer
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


class _Replayed(_Kept):
    """Costs nothing the second time. Matching's time depends on the scores, so they are real:
    the model reads some documents of each length, and the others get those documents' scores.
    """

    SAMPLES = 24

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._samples: dict[int, list[np.ndarray]] = defaultdict(list)
        self._answers: dict[int, Future[np.ndarray]] = {}
        self._random = Random(0)

    def submit(self, batch: Batch) -> Future[np.ndarray]:
        key = zlib.crc32(batch.sentence_lengths, zlib.crc32(batch.input_ids))
        if key not in self._answers:
            self._answers[key] = Future()
            self._answers[key].set_result(self._dealt(batch))
        return self._answers[key]

    def _dealt(self, batch: Batch) -> np.ndarray:
        slots = batch.sentence_lengths.shape[1]
        scores = np.zeros((len(batch), 4, slots, slots), np.float32)
        for row, n in enumerate((batch.sentence_lengths > 0).sum(axis=1)):
            if len(samples := self._samples[n]) < self.SAMPLES:
                alone = Batch(batch.input_ids[row, None], batch.sentence_lengths[row, None, :n])
                samples.append(super().submit(alone).result()[0])
            scores[row, :, :n, :n] = self._random.choice(samples)
        return scores


class WholeJob:
    """Read, split, tokenize, run the model, match and write, as the commands do."""

    def __init__(self, engine: Engine, replayed: bool = False) -> None:
        self._backend = (_Replayed if replayed else _Kept)(engine)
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
        )
        meter, before = Meter(), time.process_time()
        tally = run_job(job, meter)
        self.cpu_seconds = time.process_time() - before
        if (tally.counts["documents"], tally.counts["errors"]) != (len(workload.documents), 0):
            sys.exit(f"the job on {workload.name} didn't finish cleanly")
        return time.monotonic() - meter.started

    def latency(self, workload: Workload) -> float:
        """The median seconds for one document alone. It also warms the model up."""
        run, times = getattr(Orderer(Engine(backend=self._backend)), workload.command), []
        for document in workload.documents[:30]:
            started = time.perf_counter()
            run(document)
            times.append(time.perf_counter() - started)
        return statistics.median(times)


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
