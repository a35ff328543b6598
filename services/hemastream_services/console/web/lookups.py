"""Finds what an address names, and audits the viewing. Pages and the API share these."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Query

from hemastream_schemas.alerts import Alert
from hemastream_schemas.base import Patient, case_key
from hemastream_schemas.reports import Report
from hemastream_schemas.scores import AdmissionScored
from hemastream_services.console.store import alerts, cases
from hemastream_services.console.store.cases import CaseSummary
from hemastream_services.console.store.dead_letters import Letter, open_letters_about
from hemastream_services.console.web.context import Visiting


@dataclass(frozen=True)
class PatientRecord:
    patient: Patient
    scores: list[AdmissionScored]
    alerts: list[Alert]
    cases: list[CaseSummary]
    """Also those whose files give the same id and no authority: see their `patient_key`."""
    dead_letters: list[Letter]


def _alert(visit: Visiting, alert_id: str) -> Alert:
    with visit.console.read() as connection:
        alert = alerts.find_alert(connection, alert_id)
    if alert is None:
        raise HTTPException(404, "There is no such alert. If it is very new, try again.")
    visit.saw("view alert", alert.key)
    return alert


def _report(
    visit: Visiting, case: str, revision: Annotated[int | None, Query(ge=0, le=10**9)] = None
) -> Report:
    """Pages use the case's key, which keeps ids out of histories. A program may give the id."""
    with visit.console.read() as connection:
        found = (cases.find_report(connection, key, revision) for key in (case, case_key(case)))
        report = next(filter(None, found), None)
    if report is None:
        raise HTTPException(404, "There is no such report.")
    visit.saw("view case", report.key, report.patient.key if report.patient else None)
    return report


def _patient(visit: Visiting, patient_key: str) -> PatientRecord:
    with visit.console.read() as connection:
        scores = alerts.scores_of(connection, patient_key)
        raised = alerts.alerts_of(connection, patient_key)
        theirs = cases.cases_of(connection, patient_key)
        report = cases.find_report(connection, theirs[0].case_key) if theirs else None
        named = (*scores, *raised, report)
        patient = next((each.patient for each in named if each and each.patient), None)
        if patient is None:
            raise HTTPException(404, "There is no such patient.")
        if patient.authority:
            theirs += cases.cases_of(connection, Patient(id=patient.id).key)
        letters = open_letters_about(connection, patient_key, *(case.case_key for case in theirs))
    visit.saw("view patient", patient_key, *(case.case_key for case in theirs))
    return PatientRecord(patient, scores, raised, theirs, letters)


FoundAlert = Annotated[Alert, Depends(_alert)]
FoundReport = Annotated[Report, Depends(_report)]
FoundPatient = Annotated[PatientRecord, Depends(_patient)]
