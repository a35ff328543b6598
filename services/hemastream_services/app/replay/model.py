"""The lab model as a replay needs it: every decision, and nothing that only a reader would want."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from hemastream.arrays import Floats, Mask
from hemastream.labs.batching import BatchingModel
from hemastream.labs.model import LabModel
from hemastream.labs.rules.decisions import decide
from hemastream.labs.scores import Fields, Scores
from hemastream_schemas.assessments import Assessment


class ReplayModel(BatchingModel):
    """No assessment shows its threshold, so a replay at one can go on from a replay at another."""

    @cached_property
    def hash(self) -> str:
        return self.file_hash

    @cached_property
    def predictive_value(self) -> float:
        return 0.0

    def disagreements(self, patients: Floats, others: Sequence[LabModel]) -> list[Mask]:
        """For each other threshold, the rows on which any rule would answer differently."""
        ours = self.score(patients)
        found = self.rulebook, ours.values, ours.probabilities, ours.outlier, ours.signals
        theirs = (decide(*found, other.thresholds).urgencies for other in others)
        return [(each != ours.decisions.urgencies).any(axis=1) for each in theirs]

    def _explanations(self, scores: Scores) -> Iterator[Fields]:
        return ({"values": values} for values in scores.named_values())


class NotingModel:
    """Notes all that it is asked about one patient, and passes each question on only once."""

    def __init__(self, model: LabModel) -> None:
        self._model, self.hash, self.in_context = model, model.hash, model.in_context
        self._answers: dict[frozenset[tuple[str, float]], Assessment] = {}
        self.assessed: list[Mapping[str, float]] = []

    def assess(self, values: Mapping[str, float]) -> Assessment:
        question = frozenset(values.items())
        if question not in self._answers:
            self._answers[question] = self._model.assess(values)
            self.assessed.append(values)
        return self._answers[question]
