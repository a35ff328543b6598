"""The clinical rules that say when a flow result may be relied on, and when a person must look."""

from typing import Literal

from hemastream.flow.scoring.cross_check import sparse_tubes, tubes_disagree, unexplained_findings
from hemastream_schemas.cases import CaseDiagnosed
from hemastream_schemas.diagnoses import QualityFinding, TubeQuality
from hemastream_schemas.drafts import LightChains, ReviewReason
from hemastream_schemas.reports import Report

Case = CaseDiagnosed | Report


def review_reasons(case: Case, chains: LightChains | None) -> tuple[ReviewReason, ...]:
    """The rules that the case meets. Any one of them sends it to a person."""
    diagnosis = case.diagnosis
    met: dict[ReviewReason, bool] = {
        "not_scored": diagnosis is None,
        "incomplete": case.status == "incomplete",
        "challenging": diagnosis is not None and diagnosis.trust == "challenging",
        "atypical": is_atypical(case),
        "light_chains": has_unexplained_light_chains(case, chains),
        "unexplained_finding": bool(unexplained_findings(case, diagnosis)),
        "tubes_disagree": tubes_disagree(case),
        "overview_failed": bool(case.overview_fault or sparse_tubes(case)),
    }
    return tuple(reason for reason, applies in met.items() if applies)


def needs_review(report: Report) -> bool:
    """The label must not be used, or shown alone, until a person has looked."""
    if report.review:
        return report.review.revision < report.basis
    return bool(report.review_reasons or review_reasons(report, report.light_chains))


def may_be_suggested(report: Report) -> bool:
    """A reviewer may be offered the label to confirm."""
    doubted_normal = outcome(report, report.light_chains) == "review"
    return not doubted_normal and not unexplained_findings(report, report.diagnosis)


def is_atypical(case: Case) -> bool:
    """A spoiled tube can hide a clone, and can make healthy cells look like one."""
    return case.quality is not None and case.quality.atypical


def has_unexplained_light_chains(case: Case, chains: LightChains | None) -> bool:
    """The model calls the case normal, yet its B cells are not the usual mix of both chains."""
    normal = case.diagnosis is not None and case.diagnosis.normal
    return normal and chains is not None and chains.restriction != "polytypic"


def outcome(case: Case, chains: LightChains | None) -> Literal["abnormal", "review", "normal"]:
    """A normal result reassures only when nothing speaks against it."""
    if (case.diagnosis and not case.diagnosis.normal) or (case.overview and case.overview.findings):
        return "abnormal"
    return "review" if review_reasons(case, chains) else "normal"


def faults_to_report(tube: TubeQuality) -> list[QualityFinding]:
    """That a tube is strange adds nothing once a cause is named."""
    causes = [finding for finding in tube.findings if finding.check != "strangeness"]
    return causes or list(tube.findings)
