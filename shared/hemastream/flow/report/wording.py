"""The report's sentences."""

from collections.abc import Iterable, Iterator, Sequence

from hemastream.flow.preparation.panel import PanelTube
from hemastream.flow.report.findings import Findings, is_raised
from hemastream.flow.report.scales import rounded
from hemastream.flow.report.staining import FEWEST_EVENTS
from hemastream_schemas.cases import CaseDiagnosed
from hemastream_schemas.diagnoses import Condition, Diagnosis, Population
from hemastream_schemas.reports import Expression, LightChains, Report

Case = CaseDiagnosed | Report

_ENTITIES = {
    "NC": "no lymphoma",
    "CLL-like": "a CLL-like clone (CLL, MBL or PL)",
    "unknown": "none of the trained classes",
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
    "absent": "dim or negative for surface light chains",
    "polytypic": "polytypic",
}
_SMALLEST_SHARE = 1e-4
_TELLING_MARKERS = ("CD19", "CD5", "CD23", "CD10", "CD20")
_TELLING_IF_PRESENT = ("CD103", "CD11c", "CD25")


def entity(label: str) -> str:
    return _ENTITIES.get(label, label)


def percent(share: float, sign: str = "%") -> str:
    if 0 < share < _SMALLEST_SHARE:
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


def needs_review(report: Report) -> bool:
    """The label must not be used, or shown alone, until a person has looked."""
    diagnosis = report.diagnosis
    if diagnosis is None or report.status != "complete" or diagnosis.trust == "challenging":
        return True
    if diagnosis.normal:
        return not is_reassuring(report, Findings(light_chains=report.light_chains))
    return report.quality is not None and report.quality.atypical


def trust_and_advice(report: Report) -> str:
    """The model's confidence is left out where it would reassure about a doubted result."""
    trust = report.diagnosis and report.diagnosis.trust
    if needs_review(report):
        stated = "Trust: challenging. " if trust == "challenging" else ""
        return f"{stated}A haematologist must review this case."
    advice = "" if trust == "confident" else " Check the plots before relying on it."
    return f"Trust: {trust}.{advice}"


def headline(case: Case, findings: Findings) -> str:
    diagnosis = case.diagnosis
    if diagnosis is None:
        return _NOT_SCORED[case.status]
    prefix = "Incomplete case: " if case.status == "incomplete" else ""
    if not diagnosis.normal:
        # A spoiled tube can make healthy cells look like a clone.
        if not prefix and case.quality and case.quality.atypical:
            prefix = "Atypical measurement: "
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
    sentences = (title, detail, scope(case))
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def scope(case: Case) -> str:
    """What a normal result cannot exclude."""
    if not (case.diagnosis and case.diagnosis.normal and case.quality and case.quality.tubes):
        return ""
    sought = ", ".join(sorted(case.diagnosis.probabilities.keys() - {case.diagnosis.label}))
    events = min(tube.events for tube in case.quality.tubes)
    return (
        f"The model knows only {sought}. Other diseases are not excluded, nor is a small clone: "
        f"{FEWEST_EVENTS} cells are {percent(min(FEWEST_EVENTS / events, 1))} of these events"
    )


def description(diagnosis: Diagnosis, findings: Findings) -> str:
    """Such as `CD19+ CD5+ CD23+ CD20 dim, kappa-restricted, 34% of events; controls 0–0.2%`."""
    chains = findings.light_chains
    b_cells = "Too few B cells to judge their light chains" if findings.few_b_cells else ""
    if chains:
        b_cells = f"B cells {RESTRICTIONS[chains.restriction]}, κ:λ {ratio(chains)}"
    if findings.clone is None:
        lacking = "" if diagnosis.normal else "No single population clearly exceeds the controls"
        return "; ".join(filter(None, (lacking, b_cells)))
    clone, own = findings.clone, findings.clone_chains
    # A population with both chains may be a clone among normal cells, so it proves nothing.
    restriction = RESTRICTIONS[own.restriction] if own and own.restriction != "polytypic" else ""
    markers = phenotype(_telling(findings.phenotype, clone))
    text = ", ".join(filter(None, (markers, restriction, size(clone))))
    if clone.share_of_events <= clone.controls_high_of_events:
        text += f"; but {size_in_gate(clone)}"
    return f"{text}. {b_cells}" if b_cells and not restriction else text


def _telling(expressions: Sequence[Expression], clone: Population) -> list[Expression]:
    """On a B-cell panel, the markers that tell lymphomas apart; on others, all that are there."""
    by_marker = {expression.marker: expression for expression in expressions}
    if len(by_marker.keys() & set(_TELLING_MARKERS)) < 3:
        ruled = {condition.marker for condition in clone.conditions}
        antigens = [e for e in expressions if e.marker not in ("Kappa", "Lambda")]
        return [e for e in antigens if e.marker in ruled or e.intensity != "negative"]
    usual = [by_marker[marker] for marker in _TELLING_MARKERS if marker in by_marker]
    hairy = [by_marker[marker] for marker in _TELLING_IF_PRESENT if marker in by_marker]
    return usual + [each for each in hairy if each.intensity in ("positive", "bright")]


def phenotype(expressions: Iterable[Expression]) -> str:
    return " ".join(map(expressed, expressions))


def expressed(expression: Expression) -> str:
    """A channel with two antibodies is `CD4/CD20`, since `+` means positive here."""
    return expression.marker.replace("+", "/") + _INTENSITIES[expression.intensity]


def size(population: Population) -> str:
    controls = _range(population.controls_low_of_events, population.controls_high_of_events)
    return f"{percent(population.share_of_events)} of events; controls {controls}"


def size_in_gate(population: Population) -> str:
    controls = _range(population.controls_low, population.controls_high)
    return f"{percent(population.share)} of the parent gate; controls {controls}"


def comparison(population: Population) -> str:
    if is_raised(population):
        return "More than in controls"
    return "Fewer than in controls" if population.share < population.controls_low else "Not raised"


def _range(low: float, high: float) -> str:
    if high < _SMALLEST_SHARE:
        return percent(high)
    return f"{percent(low, '') if low >= _SMALLEST_SHARE else 0}–{percent(high)}"


def ratio(chains: LightChains) -> str:
    if chains.ratio is None or chains.ratio > 100:
        return ">100" if chains.kappa_share else "not measurable"
    return "<0.01" if chains.ratio < 0.01 else rounded(chains.ratio)


def rule(conditions: Iterable[Condition], tube: PanelTube) -> str:
    """In the instrument's own values, so that it can be drawn again in any analysis program."""
    return ", ".join(_interval(condition, tube) for condition in conditions)


def _interval(condition: Condition, tube: PanelTube) -> str:
    scale = tube.scales[tube.markers.index(condition.marker)]
    low, high = (
        rounded(float(scale.value(level))) for level in (condition.low, condition.high + 1)
    )
    marker = condition.marker.replace("+", "/")
    if condition.low == 0:
        return f"{marker} below {high}"
    return f"{marker} above {low}" if condition.high == 255 else f"{marker} {low} to {high}"


def cautions(case: Case, findings: Findings) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*case.problems, *_warnings(case, findings), *_doubts(case)]))


def _warnings(case: Case, findings: Findings) -> Iterator[str]:
    """What speaks against the measurement, or against calling it normal."""
    tubes_with: dict[str, list[str]] = {}
    for tube in case.quality.tubes if case.quality else ():
        # That a tube is strange adds nothing once a cause is named.
        causes = [finding for finding in tube.findings if finding.check != "strangeness"]
        for finding in causes or tube.findings:
            tubes_with.setdefault(finding.reason, []).append(tube.tube)
    for reason, tubes in tubes_with.items():
        yield f"{'Tubes' if len(tubes) > 1 else 'Tube'} {', '.join(tubes)}: {reason}"
    chains = findings.light_chains
    normal = case.diagnosis and case.diagnosis.normal
    if normal and chains and chains.restriction != "polytypic":
        yield f"The B cells are {RESTRICTIONS[chains.restriction]} (κ:λ {ratio(chains)})."


def _doubts(case: Case) -> list[str]:
    tubes = case.quality.tubes if case.quality else ()
    said = {f"Tube {tube.tube} is atypical." for tube in tubes if tube.findings}
    doubts = case.diagnosis.doubts if case.diagnosis else ()
    return [doubt for doubt in doubts if doubt not in said]


def simulation_warning(report: Report) -> str:
    if report.simulated:
        return "The model was trained on simulated cases. Do not use this report for a patient."
    if any(tube.description.simulated for tube in report.tubes):
        return "These tubes are simulated. Do not use this report for a patient."
    return ""
