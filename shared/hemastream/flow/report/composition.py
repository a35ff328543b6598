"""Puts a case's report together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import TYPE_CHECKING

from hemastream.flow.cases.grouping import LabelledCase
from hemastream.flow.overview import ScreenedCase
from hemastream.flow.preparation.levels import PreparedCase
from hemastream.flow.report import wording
from hemastream.flow.report.findings import Findings, find, with_overview
from hemastream.flow.report.page.frame import framed
from hemastream.flow.report.page.layout import render_evidence
from hemastream.flow.report.review_rules import review_reasons
from hemastream.flow.scoring import assess_case, score_case
from hemastream.flow.tube import Tube
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.cases import CaseDiagnosed
from hemastream_schemas.drafts import Draft
from hemastream_schemas.reports import Report

if TYPE_CHECKING:
    from hemastream.flow.model import FlowModel


@dataclass(frozen=True)
class ComposedReport:
    report: Report
    page: str
    """Self-contained HTML. `report.html` is the SHA-256 of its UTF-8 bytes."""
    prepared: PreparedCase | None
    screened: ScreenedCase | None = None


def compose_report(
    case: CaseDiagnosed,
    model: FlowModel | None,
    prepared: PreparedCase | None,
    screened: ScreenedCase | None = None,
) -> ComposedReport:
    """The same case gives the same bytes. `screened` only gives the overview its plots."""
    composed = complete_draft(case, model, draft_report(case, model, prepared, screened))
    return replace(composed, prepared=prepared, screened=screened)


def draft_report(
    case: CaseDiagnosed,
    model: FlowModel | None,
    prepared: PreparedCase | None,
    screened: ScreenedCase | None,
) -> Draft:
    """All of the report that needs the events. It holds for any revision of the same tubes."""
    findings = _findings(case, prepared)
    draft = _worded(case, findings)
    report, panel = _report(case, model, draft), model.panel if model else None
    evidence = render_evidence(report, findings, panel, prepared, screened)
    return draft.model_copy(update={"evidence": evidence})


def complete_draft(case: CaseDiagnosed, model: FlowModel | None, draft: Draft) -> ComposedReport:
    report = _report(case, model, draft)
    page = framed(report, draft.evidence)
    digest = sha256(page.encode()).hexdigest()
    return ComposedReport(report.model_copy(update={"html": digest}), page, None)


def describe_case(
    case: CaseDiagnosed, model: FlowModel | None, prepared: PreparedCase | None
) -> Report:
    """The report without its page, which takes most of the time."""
    return _report(case, model, _worded(case, _findings(case, prepared)))


def report_case(
    model: FlowModel | None, tubes: Sequence[Tube], case_id: str, patient: Patient | None = None
) -> ComposedReport:
    """Check, diagnose and report a case, with no runtime. Its events are stored nowhere."""
    case = LabelledCase(case_id, "", (), lambda: list(tubes), patient=patient)
    return compose_report(*(score_case([model], case) if model else assess_case([], case)))


def _findings(case: CaseDiagnosed, prepared: PreparedCase | None) -> Findings:
    findings = Findings()
    if prepared and case.diagnosis:
        findings = find(prepared, case.diagnosis, case.quality)
    return with_overview(findings, case)


def _report(case: CaseDiagnosed, model: FlowModel | None, draft: Draft) -> Report:
    left_out = ("id", "kind", "draft", "evidence")
    return Report(
        **{name: value for name, value in (*case, *draft) if name not in left_out},
        id=content_id("report", case.id),
        simulated=model is not None and model.simulated,
    )


def _worded(case: CaseDiagnosed, findings: Findings) -> Draft:
    return Draft(
        headline=wording.headline(case, findings),
        summary=wording.summary(case, findings),
        summary_details=wording.summary_details(case, findings),
        cautions=wording.cautions(case, findings),
        review_reasons=review_reasons(case, findings.light_chains),
        phenotype=findings.phenotype,
        light_chains=findings.light_chains,
        matutes=findings.matutes,
    )
