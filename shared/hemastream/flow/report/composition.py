"""Puts a case's report together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING

from hemastream.flow.cases.grouping import LabelledCase
from hemastream.flow.preparation.levels import PreparedCase
from hemastream.flow.report import wording
from hemastream.flow.report.findings import Findings, find
from hemastream.flow.report.page.layout import render_page
from hemastream.flow.scoring import score_case
from hemastream.flow.tube import Tube
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.cases import CaseDiagnosed
from hemastream_schemas.reports import Report

if TYPE_CHECKING:
    from hemastream.flow.model import FlowModel


@dataclass(frozen=True)
class ComposedReport:
    report: Report
    page: str
    """Self-contained HTML. `report.html` is the SHA-256 of its UTF-8 bytes."""
    prepared: PreparedCase | None


def compose_report(
    case: CaseDiagnosed, model: FlowModel | None, prepared: PreparedCase | None
) -> ComposedReport:
    """The same case gives the same bytes. One that was not scored needs no model or events."""
    findings = Findings()
    if prepared and case.diagnosis:
        findings = find(prepared, case.diagnosis, case.quality)
    repeated = {name: value for name, value in case if name not in ("id", "kind")}
    report = Report(
        **repeated,
        id=content_id("report", case.id),
        simulated=model is not None and model.simulated,
        headline=wording.headline(case, findings),
        summary=wording.summary(case, findings),
        cautions=wording.cautions(case, findings),
        phenotype=findings.phenotype,
        light_chains=findings.light_chains,
        matutes=findings.matutes,
    )
    page = render_page(report, findings, model.panel if model else None, prepared)
    digest = sha256(page.encode()).hexdigest()
    return ComposedReport(report.model_copy(update={"html": digest}), page, prepared)


def report_case(
    model: FlowModel, tubes: Sequence[Tube], case_id: str, patient: Patient | None = None
) -> ComposedReport:
    """Check, diagnose and report a case, with no runtime. Its events are stored nowhere."""
    case = LabelledCase(case_id, "", (), lambda: list(tubes), patient=patient)
    return compose_report(*score_case([model], case))
