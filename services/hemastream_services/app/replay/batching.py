"""Lets the stages ask about one view at a time, while the model answers many patients at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Generic, NamedTuple, Self, TypeVar

from greenlet import getcurrent, greenlet

from hemastream.labs.model import LabModel
from hemastream.labs.values import as_matrix
from hemastream_schemas.assessments import Assessment

T = TypeVar("T")
Values = Mapping[str, float | None]


class Finished(NamedTuple, Generic[T]):
    result: T
    assessed: list[Values]
    """All that the task asked the model about."""


@dataclass(frozen=True)
class BatchingModel(LabModel):
    """The same answers for a fraction of the time. `assess` works only within `run_together`."""

    @classmethod
    def like(cls, model: LabModel) -> Self:
        return cls(**{each.name: getattr(model, each.name) for each in fields(model)})

    def assess(self, values: Values, notes: Sequence[str] = ()) -> Assessment:
        scheduler = getcurrent().parent
        assert scheduler is not None
        answer = scheduler.switch(values)
        answer["notes"][:0] = notes
        return Assessment(**answer)

    def run_together(self, tasks: Sequence[Callable[[], T]]) -> list[Finished[T]]:
        """Each task pauses at its next question, until all have asked or ended."""
        runners = [greenlet(task) for task in tasks]
        # A runner hands back its question or, once it has ended, its result.
        latest = [runner.switch() for runner in runners]
        assessed: list[list[Values]] = [[] for _ in tasks]
        while asking := [number for number, runner in enumerate(runners) if not runner.dead]:
            answers = self.assess_many(as_matrix([latest[number] for number in asking]))
            for number, answer in zip(asking, answers, strict=True):
                assessed[number].append(latest[number])
                latest[number] = runners[number].switch(answer)
        return list(map(Finished, latest, assessed))
