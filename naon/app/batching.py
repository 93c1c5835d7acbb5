"""Requests that wait at the same moment go through the model together."""

from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

from naon.orderer import Orderer
from naon.tasks.task import Task


@dataclass(frozen=True)
class Question:
    task: Task[Any, Any]
    content: object
    markdown: bool = False
    own: dict[str, object] = field(default_factory=dict)
    """What the document brings besides, such as its pins."""
    answer: Future[Any] = field(default_factory=Future)
    """Its result, or a `DocumentError`. It raises only if the model fails."""


class Batcher:
    """Each command has its own, so that one that waits for a download holds up no other."""

    def __init__(self, orderer: Future[Orderer]) -> None:
        self._orderer = orderer
        self._waiting: SimpleQueue[list[Question]] = SimpleQueue()
        self._worker = ThreadPoolExecutor(1)

    def ask(self, questions: list[Question]) -> None:
        self._waiting.put(questions)
        self._worker.submit(self._answer_all)

    def _answer_all(self) -> None:
        alike = defaultdict(list)
        for _ in range(self._waiting.qsize()):
            for question in self._waiting.get():
                if question.answer.set_running_or_notify_cancel():
                    alike[question.task].append(question)
        for task, questions in alike.items():
            try:
                self._answer(task, questions)
            except Exception as error:
                for question in questions:
                    if not question.answer.done():
                        question.answer.set_exception(error)

    def _answer(self, task: Task[Any, Any], questions: list[Question]) -> None:
        orderer = self._orderer.result()
        task = orderer.prepare(task)
        documents = (task.document(q.content, q.answer, 0, q.markdown, **q.own) for q in questions)
        for burst in orderer.run(task, documents):
            for answer, result in burst:
                answer.set_result(result)
