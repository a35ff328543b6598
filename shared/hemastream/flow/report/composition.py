"""Puts a case's report together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from typing import TYPE_CHECKING

from hemastream.flow.preparation.levels import PreparedCase
from hemastream.flow.report import wording
from hemastream.flow.report.findings import Findings, find
from hemastream.flow.report.page.layout import render_page
from hemastream.flow.tube import Tube
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.cases import CaseDiagnosed, StoredTube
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
    prepared = model.prepare(tubes)
    quality = model.check(prepared)
    problems = [f"Tube {name} is missing." for name in quality.missing_tubes]
    if strangers := len(tubes) - len(prepared.tubes):
        problems.append(f"{strangers} tube(s) are not part of this panel and were not used.")
    used = tuple(
        StoredTube(
            id=content_id(sha256(tube.levels.data).hexdigest()),
            description=tube.source.description,
            chunks=(),
        )
        for tube in prepared.tubes.values()
    )
    case = CaseDiagnosed(
        id=content_id(case_id, [tube.id for tube in used], model.hash),
        case_id=case_id,
        revision=1,
        patient=patient,
        status="incomplete" if quality.missing_tubes else "complete",
        problems=tuple(problems),
        tubes=used,
        model=model.hash,
        quality=quality,
        received_at=datetime.now(UTC),
        diagnosis=model.diagnose(prepared, quality),
    )
    return compose_report(case, model, prepared)
