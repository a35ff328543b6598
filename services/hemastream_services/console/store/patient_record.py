"""One patient's record. Cytometer files usually give an id without its issuing authority."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from hemastream_schemas.alerts import Alert, KnownLeukaemia
from hemastream_schemas.base import Patient
from hemastream_schemas.patients import PatientDetails
from hemastream_schemas.scores import AdmissionScored
from hemastream_services.console.store import tables
from hemastream_services.console.store.dead_letters import Letter, open_letters_about
from hemastream_services.console.store.flow.cases import CaseSummary, cases_with_id, find_report
from hemastream_services.console.store.labs.alerts import (
    alerts_of,
    known_now,
    scores_of,
    scores_with_id,
)
from hemastream_services.console.store.labs.merges import survivor_of


@dataclass(frozen=True)
class PatientRecord:
    patient: Patient
    scores: list[AdmissionScored]
    alerts: list[Alert]
    cases: list[CaseSummary]
    """Also those that name no authority, if nobody else is known by the id."""
    unplaced_case_keys: list[str]
    """Cases that name no authority, when several patients have the id. They may be anyone's."""
    dead_letters: list[Letter]

    @property
    def details(self) -> PatientDetails | None:
        newest = max(self.scores, key=lambda score: score.revision, default=None)
        return newest.details if newest else None

    @property
    def known(self) -> KnownLeukaemia | None:
        return next(filter(None, map(known_now, self.alerts)), None)


def record_of(connection: Connection, patient_key: str) -> PatientRecord | None:
    patient = _patient_with_key(connection, survivor_of(connection, patient_key))
    if patient is None:
        return None
    bare = Patient(id=patient.id)
    scores, cases = scores_with_id(connection, patient.id), cases_with_id(connection, patient.id)
    unstated = [case for case in cases if case.patient_key == bare.key]
    stated = [case for case in cases if case.patient_key != bare.key]
    holders = {score.key for score in scores} | {key for c in stated if (key := c.patient_key)}
    if patient == bare and len(holders) == 1:
        patient = _patient_with_key(connection, *holders) or patient
    is_shared = bool(holders - {patient.key})
    theirs = [case for case in stated if case.patient_key == patient.key]
    theirs += [] if is_shared else unstated
    return PatientRecord(
        patient,
        [score for score in scores if score.key == patient.key],
        alerts_of(connection, patient.key),
        theirs,
        [case.case_key for case in unstated if is_shared],
        open_letters_about(connection, patient.key, *(case.case_key for case in theirs)),
    )


def _patient_with_key(connection: Connection, key: str) -> Patient | None:
    if found := scores_of(connection, key) or alerts_of(connection, key):
        return found[0].patient
    case = connection.scalar(
        select(tables.cases.c.case_key).where(tables.cases.c.patient_key == key).limit(1)
    )
    report = find_report(connection, case) if case else None
    return report.patient if report else None
