"""The report's sentences."""

from collections.abc import Iterable, Iterator, Sequence

from hemastream.flow.panel import PanelTube
from hemastream.flow.report.findings import Findings
from hemastream.flow.report.scales import rounded, value_at
from hemastream_schemas.cases import CaseDiagnosed
from hemastream_schemas.diagnoses import Condition, Diagnosis, Population, Vote
from hemastream_schemas.reports import Expression, LightChains, Report

Case = CaseDiagnosed | Report

_ENTITIES = {
    "NC": "no lymphoma",
    "CLL-like": "CLL-like (CLL, MBL or PL)",
    "HCL": "hairy cell leukaemia",
    "MCL": "mantle cell lymphoma",
    "MZL": "marginal zone lymphoma",
    "LPL": "lymphoplasmacytic lymphoma",
    "FL": "follicular lymphoma",
}
_NOT_SCORED = {
    "conflict": "Not scored: the tubes conflict",
    "no_model": "Not scored: no model for this panel",
    "incomplete": "Not scored: the case is incomplete",
    "complete": "Not scored",
}
_INTENSITIES = {
    "negative": "−",
    "partial": " partial",
    "dim": " dim",
    "positive": "+",
    "bright": " bright",
}
RESTRICTIONS = {
    "kappa": "kappa-restricted",
    "lambda": "lambda-restricted",
    "absent": "surface light chain weak or absent",
    "polytypic": "polytypic",
}
_TELLING_MARKERS = ("CD19", "CD5", "CD23", "CD10", "CD20")
_TELLING_IF_PRESENT = ("CD103", "CD11c", "CD25")


def entity(label: str) -> str:
    return _ENTITIES.get(label, label)


def percent(share: float, sign: str = "%") -> str:
    if 0 < share < 1e-4:
        return f"<0.01{sign}"
    if 0.995 <= share < 1:
        return f">99{sign}"
    return f"{float(f'{100 * share:.2g}'):g}{sign}"


def is_reassuring(case: Case, findings: Findings) -> bool:
    """A normal result reassures only when nothing speaks against it."""
    return (
        case.diagnosis is not None
        and case.diagnosis.normal
        and case.diagnosis.trust != "challenging"
        and case.status == "complete"
        and not any(_warnings(case, findings))
    )


def headline(case: Case, findings: Findings) -> str:
    diagnosis = case.diagnosis
    if diagnosis is None:
        return _NOT_SCORED[case.status]
    prefix = "Incomplete case: " if case.status == "incomplete" else ""
    if not diagnosis.normal:
        verb = "possibly" if diagnosis.trust == "challenging" else "consistent with"
        finding = f"abnormal, {verb} {entity(diagnosis.label)}"
    elif not is_reassuring(case, findings):
        finding = "needs review; an abnormal population is not excluded"
    else:
        finding = "no abnormal population found"
    return prefix + finding if prefix else finding[0].upper() + finding[1:]


def summary(case: Case, findings: Findings) -> str:
    title = headline(case, findings)
    if case.diagnosis is None:
        return f"{title}. This report says nothing about the patient."
    detail = description(case.diagnosis, findings)
    return f"{title}. {detail}." if detail else f"{title}."


def description(diagnosis: Diagnosis, findings: Findings) -> str:
    """Such as `CD19+ CD5+ CD23+ CD20 dim, kappa-restricted, 34% of events; controls 0–0.2%`."""
    chains = findings.light_chains
    b_cells = f"B cells {RESTRICTIONS[chains.restriction]}, κ:λ {ratio(chains)}" if chains else ""
    if findings.clone is None:
        lacking = "" if diagnosis.normal else "No single population clearly exceeds the controls"
        return "; ".join(filter(None, (lacking, b_cells)))
    own = findings.clone_chains
    parts = (
        phenotype(_telling(findings.phenotype, findings.clone)),
        RESTRICTIONS[own.restriction] if own else b_cells,
        size(findings.clone),
    )
    return ", ".join(filter(None, parts))


def _telling(expressions: Sequence[Expression], clone: Population) -> list[Expression]:
    """On a B-cell panel, the markers that tell lymphomas apart; on others, all that are there."""
    by_marker = {expression.marker: expression for expression in expressions}
    if len(by_marker.keys() & set(_TELLING_MARKERS)) < 3:
        ruled = {condition.marker for condition in clone.conditions}
        return [e for e in expressions if e.marker in ruled or e.intensity != "negative"]
    usual = [by_marker[marker] for marker in _TELLING_MARKERS if marker in by_marker]
    hairy = [by_marker[marker] for marker in _TELLING_IF_PRESENT if marker in by_marker]
    return usual + [each for each in hairy if each.intensity in ("positive", "bright")]


def phenotype(expressions: Iterable[Expression]) -> str:
    return " ".join(map(expressed, expressions))


def expressed(expression: Expression) -> str:
    """A channel with two antibodies is `CD4/CD20`, since `+` means positive here."""
    return expression.marker.replace("+", "/") + _INTENSITIES[expression.intensity]


def size(population: Population) -> str:
    controls = f"controls {controls_range(population)}"
    of_events = f"{percent(population.share_of_events)} of events"
    if population.gate:
        return f"{of_events} ({percent(population.share)} of the parent gate; {controls})"
    return f"{of_events}; {controls}"


def controls_range(population: Population) -> str:
    return f"{percent(population.controls_low, '')}–{percent(population.controls_high)}"


def ratio(chains: LightChains) -> str:
    if chains.ratio is None or chains.ratio > 100:
        return ">100" if chains.kappa_share else "not measurable"
    return "<0.01" if chains.ratio < 0.01 else rounded(chains.ratio)


def rule(conditions: Iterable[Condition], tube: PanelTube) -> str:
    """In the instrument's own values, so that it can be drawn again in any analysis program."""
    return ", ".join(_interval(condition, tube) for condition in conditions)


def _interval(condition: Condition, tube: PanelTube) -> str:
    scale = tube.scales[tube.markers.index(condition.marker)]
    low, high = (rounded(value_at(scale, level)) for level in (condition.low, condition.high + 1))
    marker = condition.marker.replace("+", "/")
    if condition.low == 0:
        return f"{marker} below {high}"
    return f"{marker} above {low}" if condition.high == 255 else f"{marker} {low} to {high}"


def cautions(case: Case, findings: Findings) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*case.problems, *_warnings(case, findings), *_doubts(case)]))


def _warnings(case: Case, findings: Findings) -> Iterator[str]:
    """What speaks against the measurement, or against calling it normal."""
    for tube in case.quality.tubes if case.quality else ():
        yield from (f"Tube {tube.tube}: {finding.reason}" for finding in tube.findings)
    chains = findings.light_chains
    normal = case.diagnosis and case.diagnosis.normal
    if normal and chains and chains.restriction in ("kappa", "lambda") and chains.events >= 100:
        yield f"The B cells are {RESTRICTIONS[chains.restriction]} (κ:λ {ratio(chains)})."


def _doubts(case: Case) -> tuple[str, ...]:
    return case.diagnosis.doubts if case.diagnosis else ()


def simulation_warning(report: Report) -> str:
    if report.simulated:
        return "The model was trained on simulated cases. Do not use this report for a patient."
    if any(tube.description.simulated for tube in report.tubes):
        return "These tubes are simulated. Do not use this report for a patient."
    return ""


def expert(vote: Vote) -> str:
    return vote.expert
