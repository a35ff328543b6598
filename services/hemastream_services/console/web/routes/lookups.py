"""Finds what an address names, and audits the viewing. Pages and the API share these."""

from typing import Annotated

from fastapi import Depends, HTTPException, Query

from hemastream_schemas.alerts import Alert
from hemastream_schemas.base import case_key
from hemastream_schemas.reports import Report
from hemastream_services.console.store.flow import cases
from hemastream_services.console.store.labs import alerts
from hemastream_services.console.store.patient_record import PatientRecord, record_of
from hemastream_services.console.web.context import CurrentCaller


def _alert(caller: CurrentCaller, alert_id: str) -> Alert:
    with caller.console.read() as connection:
        alert = alerts.find_alert(connection, alert_id)
    if alert is None:
        raise HTTPException(404, "There is no such alert. If it is very new, try again.")
    caller.audit_view("view alert", alert.key)
    return alert


def _report(
    caller: CurrentCaller, case: str, revision: Annotated[int | None, Query(ge=0, le=10**9)] = None
) -> Report:
    """Pages use the case's key, which keeps ids out of histories. A program may give the id."""
    with caller.console.read() as connection:
        found = (cases.find_report(connection, key, revision) for key in (case, case_key(case)))
        report = next(filter(None, found), None)
    if report is None:
        raise HTTPException(404, "There is no such report.")
    caller.audit_view("view case", report.key, report.patient.key if report.patient else None)
    return report


def _patient(caller: CurrentCaller, patient_key: str) -> PatientRecord:
    with caller.console.read() as connection:
        record = record_of(connection, patient_key)
    if record is None:
        raise HTTPException(404, "There is no such patient.")
    caller.audit_view("view patient", record.patient.key, *(case.case_key for case in record.cases))
    return record


FoundAlert = Annotated[Alert, Depends(_alert)]
FoundReport = Annotated[Report, Depends(_report)]
FoundPatient = Annotated[PatientRecord, Depends(_patient)]
