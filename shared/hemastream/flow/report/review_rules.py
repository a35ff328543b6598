"""The clinical rules that say when a flow result may be relied on, and when a person must look."""

from typing import Literal

from hemastream_schemas.cases import CaseDiagnosed
from hemastream_schemas.diagnoses import QualityFinding, TubeQuality
from hemastream_schemas.reports import LightChains, Report

Case = CaseDiagnosed | Report


def needs_review(report: Report) -> bool:
    """The label must not be used, or shown alone, until a person has looked."""
    return is_doubted(report) or has_unexplained_light_chains(report, report.light_chains)


def is_doubted(case: Case) -> bool:
    """It was not scored, is incomplete, was hard for the model, or has an atypical tube."""
    return (
        case.diagnosis is None
        or case.status != "complete"
        or case.diagnosis.trust == "challenging"
        or is_atypical(case)
    )


def is_atypical(case: Case) -> bool:
    """A spoiled tube can hide a clone, and can make healthy cells look like one."""
    return case.quality is not None and case.quality.atypical


def has_unexplained_light_chains(case: Case, chains: LightChains | None) -> bool:
    """The model calls the case normal, yet its B cells are not the usual mix of both chains."""
    normal = case.diagnosis is not None and case.diagnosis.normal
    return normal and chains is not None and chains.restriction != "polytypic"


def outcome(case: Case, chains: LightChains | None) -> Literal["abnormal", "review", "normal"]:
    """A normal result reassures only when nothing speaks against it."""
    if case.diagnosis and not case.diagnosis.normal:
        return "abnormal"
    return "review" if is_doubted(case) or has_unexplained_light_chains(case, chains) else "normal"


def faults_to_report(tube: TubeQuality) -> list[QualityFinding]:
    """That a tube is strange adds nothing once a cause is named."""
    causes = [finding for finding in tube.findings if finding.check != "strangeness"]
    return causes or list(tube.findings)
