"""Scores many patients in memory, as the service does with its stored histories."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from hemastream.labs.admissions.assessing import Model
from hemastream.labs.admissions.history import History
from hemastream.labs.admissions.merging import Incoming, add_message
from hemastream.labs.admissions.scoring import ADMISSION_GAP_DAYS
from hemastream_schemas.base import Patient
from hemastream_schemas.patients import PatientEvent
from hemastream_schemas.results import LabResult
from hemastream_schemas.scores import AdmissionScored


@dataclass
class Patients:
    model: Model
    gap_days: float = ADMISSION_GAP_DAYS
    histories: dict[Patient, History] = field(default_factory=dict)

    def add(self, message: LabResult | PatientEvent) -> list[AdmissionScored]:
        """The scores that it changes, under whichever record."""
        scores: list[AdmissionScored] = []
        waiting: list[Incoming] = [message]
        while waiting:
            incoming = waiting.pop()
            history = self.histories.get(incoming.patient) or History()
            history, sent = add_message(history, incoming, self.model, self.gap_days)
            self.histories[incoming.patient] = history
            for each in sent:
                if isinstance(each, AdmissionScored):
                    scores.append(each)
                else:
                    waiting.append(each)
        return scores


def score_results(
    results: Iterable[LabResult | PatientEvent], model: Model, gap_days: float = ADMISSION_GAP_DAYS
) -> list[AdmissionScored]:
    """The final score of each admission. Those of a record that was merged away are left out."""
    patients = Patients(model, gap_days)
    final: dict[str, AdmissionScored] = {}
    for result in results:
        for score in patients.add(result):
            for replaced in score.replaces:
                final.pop(replaced, None)
            final[score.admission_id] = score
    return [score for score in final.values() if not score.merged_into]
