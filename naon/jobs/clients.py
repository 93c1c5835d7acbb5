"""Who answers a job's documents: one `Orderer` in this process, or several in their own."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

from naon.backends.local.cores import usable_cores
from naon.engine import Engine
from naon.errors import NaonError, naming_flags
from naon.orderer import Orderer
from naon.tasks.pipeline import FIRST_ROUND_CHARACTERS, MAX_ROUND_CHARACTERS
from naon.tasks.task import Task

# Chunks start small, so that the first result comes soon, and double up to this many bytes.
_FIRST_CHUNK, _MAX_CHUNK = FIRST_ROUND_CHARACTERS, 2 * MAX_ROUND_CHARACTERS
_LEAST_BYTES = 200

Question = dict[str, Any]
"""The keywords of `Task.document`."""
Answers = Iterator[list[tuple[Any, Any]]]
"""Each tag with its result or `DocumentError`, in order, in lists with a wait after each."""


class Client(Orderer):
    def answer(self, task: Task[Any, Any], questions: Iterable[Question]) -> Answers:
        task = self.prepare(task)
        return self.run(task, (task.document(**question) for question in questions))


class Clients:
    """Stands in for a `Client`. Each of its processes splits, tokenizes and matches on a core."""

    def __init__(self, engine: Engine, count: int) -> None:
        if engine.server is None:
            engine = replace(engine, workers=engine.workers or max(1, usable_cores() // count))
        self._count, context = count, multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(count, context, _begin, (engine, gc.get_threshold()))
        # `prepare` learns these.
        self.fingerprint = self.hardware = ""

    def prepare(self, task: Task[Any, Any]) -> Task[Any, Any]:
        with _noticing_death():
            # Several are asked, so that all the processes start together.
            asked = [self._pool.submit(_prepare, task) for _ in range(self._count)]
            task, self.fingerprint, self.hardware = asked[0].result()
        return task

    def answer(self, task: Task[Any, Any], questions: Iterable[Question]) -> Answers:
        sent: deque[tuple[list[Question], Future[list[Any]]]] = deque()
        with _noticing_death():
            for chunk in _chunks(questions):
                bare = [question | {"tag": None, "tag_bytes": 0} for question in chunk]
                sent.append((chunk, self._pool.submit(_answer, task, self.fingerprint, bare)))
                while len(sent) > 2 * self._count or (sent and sent[0][1].done()):
                    yield _tagged(*sent.popleft())
            while sent:
                yield _tagged(*sent.popleft())

    def close(self) -> None:
        for process in self._pool._processes.values():
            process.kill()
        self._pool.shutdown(cancel_futures=True)


def _chunks(questions: Iterable[Question]) -> Iterator[list[Question]]:
    chunk, size, limit = [], 0, _FIRST_CHUNK
    for question in questions:
        chunk.append(question)
        if (size := size + max(question["tag_bytes"], _LEAST_BYTES)) >= limit:
            yield chunk
            chunk, size, limit = [], 0, min(2 * limit, _MAX_CHUNK)
    yield chunk


@contextmanager
def _noticing_death() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor as error:
        raise NaonError("a client died, perhaps for lack of memory; lower --clients") from error


def _tagged(chunk: list[Question], results: Future[list[Any]]) -> list[tuple[Any, Any]]:
    return list(zip((question["tag"] for question in chunk), results.result(), strict=True))


# The rest runs in the clients' processes.

_engine: Engine


def _begin(engine: Engine, gc_threshold: tuple[int, int, int]) -> None:
    """A client leaves Ctrl-C to its parent, and ends with it, however that ends."""
    global _engine
    _engine, parent = engine, multiprocessing.parent_process()
    gc.set_threshold(*gc_threshold)
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow() -> None:
        parent.join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


@cache
def _client() -> Client:
    client = Client(_engine)
    # Matching is quick only in large rounds, and a chunk's results leave all at once anyway.
    client._pipeline.first_round = MAX_ROUND_CHARACTERS
    return client


@naming_flags()
def _prepare(task: Task[Any, Any]) -> tuple[Task[Any, Any], str, str]:
    return _client().prepare(task), _client().fingerprint, _client().hardware


@naming_flags()
def _answer(task: Task[Any, Any], fingerprint: str, questions: list[Question]) -> list[Any]:
    if _client().fingerprint != fingerprint:
        raise NaonError("the model changed while the clients started; run the command again")
    return [result for burst in _client().answer(task, questions) for _, result in burst]
