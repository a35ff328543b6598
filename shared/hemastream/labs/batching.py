"""Lets code ask about one set of values at a time, while the model answers many patients at once.

A call to the model costs as much as ten more patients in it. Each patient's task therefore runs
as a coroutine that pauses at its question, so the clinical code need not know about batches.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from threading import local
from typing import Any, Self, TypeVar

from greenlet import getcurrent, greenlet

from hemastream.labs.model import LabModel
from hemastream.labs.scores import Fields
from hemastream.labs.values import as_matrix

T = TypeVar("T")
Values = Mapping[str, float | None]


class _Worker(greenlet):  # type: ignore[misc]  # greenlet has no type hints.
    """Runs one task after another, since starting a coroutine costs five times a pause."""

    question: Values | None = None
    """What its task is waiting to have assessed."""

    def run(self, task: Callable[[], object]) -> None:
        assert self.parent is not None
        while True:
            task = self.parent.switch(task())

    def ask(self, values: Values) -> Fields:
        assert self.parent is not None
        self.question = values
        answer: Fields = self.parent.switch()
        self.question = None
        return answer


class _Idle(local):
    """A coroutine belongs to the thread that made it."""

    def __init__(self) -> None:
        self.workers: list[_Worker] = []


_idle = _Idle()


@dataclass(frozen=True)
class BatchingModel(LabModel):
    """The same answers, for a fraction of the time within `run_together`."""

    @classmethod
    def like(cls, model: LabModel) -> Self:
        return cls(**{each.name: getattr(model, each.name) for each in fields(model)})

    def run_together(self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        """Each task's result. Each pauses at its next question, until all have asked or ended.

        The tasks must ask no other `BatchingModel`.
        """
        if len(tasks) == 1:
            return [tasks[0]()]
        workers = [_idle.workers.pop() if _idle.workers else _Worker() for _ in tasks]
        try:
            results = self._run(workers, tasks)
        except BaseException:
            for worker in workers:
                worker.throw()
            raise
        _idle.workers += workers
        return results

    def _run(self, workers: Sequence[_Worker], tasks: Sequence[Callable[[], T]]) -> list[T]:
        latest: dict[_Worker, Any] = {}
        for worker, task in zip(workers, tasks, strict=True):
            worker.parent = getcurrent()
            latest[worker] = worker.switch(task)
        asking = workers
        while questions := {each: each.question for each in asking if each.question is not None}:
            asking = list(questions)
            answers = self.assess_many(as_matrix(questions.values()))
            for worker, answer in zip(asking, answers, strict=True):
                latest[worker] = worker.switch(answer)
        return list(latest.values())

    def _assess_one(self, values: Values) -> Fields:
        worker = getcurrent()
        return worker.ask(values) if isinstance(worker, _Worker) else super()._assess_one(values)
