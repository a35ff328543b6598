"""Finds what an address names, and audits the viewing. Pages and the API share these."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar
from urllib.parse import urlencode

from fastapi import Depends, HTTPException, Query, Request

from hemastream_schemas.alerts import Alert, AlertStatus, Audience
from hemastream_schemas.base import case_key
from hemastream_schemas.reports import Report
from hemastream_schemas.scores import AdmissionScored
from hemastream_services.console.store.flow import cases
from hemastream_services.console.store.flow.cases import CaseSummary
from hemastream_services.console.store.labs import alerts
from hemastream_services.console.store.ordering import Window
from hemastream_services.console.store.patient_record import PatientRecord, record_of
from hemastream_services.console.web.context import Caller, CurrentCaller

T = TypeVar("T")


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    number: int
    search: str
    previous: str | None
    next: str | None


@dataclass
class Pager:
    request: Request
    search: Annotated[str, Query(max_length=200, description="Part of an id, name or ward.")] = ""
    page: Annotated[int, Query(ge=1, le=1_000_000)] = 1
    limit: Annotated[int, Query(ge=1, le=1_000, description="Rows in a page.")] = 50

    @property
    def window(self) -> Window:
        """One row more than is shown tells whether there is a next page, without counting."""
        return Window(self.search, (self.page - 1) * self.limit, self.limit + 1)

    def cut(self, rows: Iterable[T]) -> Page[T]:
        items = list(rows)
        return Page(
            items[: self.limit],
            self.page,
            self.search,
            previous=self._link(self.page - 1) if self.page > 1 else None,
            next=self._link(self.page + 1) if len(items) > self.limit else None,
        )

    def _link(self, page: int) -> str:
        query = urlencode({**self.request.query_params, "page": page})
        return f"{self.request.scope['path']}?{query}"


Paging = Annotated[Pager, Depends()]


def page_of_alerts(
    caller: Caller, pager: Pager, status: AlertStatus | None, audience: Audience | None
) -> Page[Alert]:
    with caller.console.read() as connection:
        page = pager.cut(alerts.list_alerts(connection, status, pager.window, audience))
    caller.audit_view("list", *(alert.key for alert in page.items))
    return page


def page_of_scores(caller: Caller, pager: Pager) -> Page[AdmissionScored]:
    with caller.console.read() as connection:
        page = pager.cut(alerts.list_scores(connection, pager.window))
    caller.audit_view("list", *(score.key for score in page.items))
    return page


def page_of_cases(caller: Caller, pager: Pager, reviewed: bool | None) -> Page[CaseSummary]:
    with caller.console.read() as connection:
        page = pager.cut(cases.list_cases(connection, reviewed, pager.window))
    keys = (key for case in page.items for key in (case.case_key, case.patient_key))
    caller.audit_view("list", *keys)
    return page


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
