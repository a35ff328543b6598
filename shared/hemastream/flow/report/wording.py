"""The report's sentences, made from its `findings` and the verdicts of the `review_rules`."""

from collections.abc import Iterable, Iterator

from hemastream.flow.preparation.panel import PanelTube
from hemastream.flow.report import overview_wording, review_rules
from hemastream.flow.report.findings import Findings, distinguishing_markers, is_raised
from hemastream.flow.report.review_rules import Case
from hemastream.flow.report.staining import FEWEST_EVENTS
from hemastream.flow.scoring.cross_check import (
    explained_by,
    overview_doubts,
    sparse_tubes,
    tubes_disagree,
    unexplained_findings,
)
from hemastream.presentation.text import SMALLEST_SHARE, capitalised, percent, two_digits
from hemastream_schemas.diagnoses import Condition, Diagnosis, Population
from hemastream_schemas.drafts import LightChains
from hemastream_schemas.overview import Expression, Overview
from hemastream_schemas.reports import Report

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
_DISAGREEMENT = "; the tubes disagree"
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


def entity(label: str) -> str:
    return _ENTITIES.get(label, label)


def label_of(name: str) -> str:
    """The reverse of `entity`."""
    return next(
        (label for label, each in _ENTITIES.items() if each.casefold() == name.casefold()), name
    )


def labels_called(text: str) -> list[str]:
    """Those with a name in which a word starts so."""
    names = _ENTITIES | {"NC": "normal"}
    return [
        label for label, name in names.items() if f" {text.casefold()}" in f" {name.casefold()}"
    ]


def trust_and_advice(report: Report) -> str:
    """The model's confidence is left out where it would reassure about a doubted result."""
    trust = report.diagnosis and report.diagnosis.trust
    if review_rules.needs_review(report):
        stated = "Trust: challenging. " if trust == "challenging" else ""
        return f"{stated}A haematologist must review this case."
    advice = "" if trust == "confident" else " Check the plots before relying on it."
    return f"Trust: {trust}.{advice}"


def headline(case: Case, findings: Findings) -> str:
    diagnosis = case.diagnosis
    if diagnosis is None:
        return (
            _overview_headline(case, case.overview) if case.overview else _NOT_SCORED[case.status]
        )
    prefix = "Incomplete case: " if case.status == "incomplete" else ""
    unexplained = overview_wording.findings_in_words(unexplained_findings(case, diagnosis))
    if not diagnosis.normal:
        if not prefix and review_rules.is_atypical(case):
            prefix = "Atypical measurement: "
        verb = "possibly" if diagnosis.trust == "challenging" else "consistent with"
        finding = f"abnormal, {verb} {entity(diagnosis.label)}"
        finding += f"; also {unexplained}" if unexplained else ""
    elif unexplained:
        finding = f"needs review: {unexplained}"
    elif review_rules.outcome(case, findings.light_chains) == "review":
        finding = "needs review; an abnormal population is not excluded"
    else:
        trained = map(explained_by, diagnosis.probabilities.keys() - {diagnosis.label})
        examined = overview_wording.examined(case.overview) or set().union(*trained)
        finding = overview_wording.nothing_found(examined)
    return capitalised(prefix + finding + (_DISAGREEMENT if tubes_disagree(case) else ""))


def _overview_headline(case: Case, overview: Overview) -> str:
    examined = overview_wording.examined(overview)
    if overview.findings:
        finding = overview_wording.findings_in_words(overview.findings)
        finding += f"; possibly {entity(overview.likeliest)}" if overview.likeliest else ""
    elif overview.disagreements or sparse_tubes(case) or not examined:
        finding = "an abnormal population is not excluded"
    else:
        finding = overview_wording.nothing_found(examined)
    return f"No model used: {finding}{_DISAGREEMENT if overview.disagreements else ''}"


def summary(case: Case, findings: Findings) -> str:
    return f"{headline(case, findings)}. {summary_details(case, findings)}".rstrip()


def summary_details(case: Case, findings: Findings) -> str:
    if case.diagnosis is None and case.overview is None:
        return "This report says nothing about the patient."
    sentences = [detail(case, findings), scope(case)]
    if case.overview and review_rules.outcome(case, findings.light_chains) != "abnormal":
        sentences.append(overview_wording.limits(case.overview))
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def details_of(report: Report) -> str:
    """A report of release 0.1.0 has only the whole summary."""
    if report.summary_details is None:
        return report.summary.removeprefix(f"{report.headline}.").strip()
    return report.summary_details


def detail(case: Case, findings: Findings) -> str:
    """What stands under the headline."""
    if case.diagnosis:
        return description(case.diagnosis, findings)
    found = case.overview.findings if case.overview else ()
    return ". ".join(phenotype(each.phenotype) for each in found if each.phenotype)


def scope(case: Case) -> str:
    """What a normal result cannot exclude."""
    if not (case.diagnosis and case.diagnosis.normal and case.quality and case.quality.tubes):
        return ""
    sought = ", ".join(sorted(case.diagnosis.probabilities.keys() - {case.diagnosis.label}))
    known = f"The model knows only {sought}. Other diseases are not excluded"
    if case.overview and case.overview.detection_limits:
        return known
    events = min(tube.events for tube in case.quality.tubes)
    return (
        f"{known}, nor is a small clone: "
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
    clone = findings.clone
    restriction = RESTRICTIONS[findings.clone_restriction] if findings.clone_restriction else ""
    markers = phenotype(distinguishing_markers(findings.phenotype, clone))
    text = ", ".join(filter(None, (markers, restriction, size(clone))))
    if clone.share_of_events <= clone.controls_high_of_events:
        text += f"; but {size_in_gate(clone)}"
    return f"{text}. {b_cells}" if b_cells and not restriction else text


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
    if high < SMALLEST_SHARE:
        return percent(high)
    return f"{percent(low, '') if low >= SMALLEST_SHARE else 0}–{percent(high)}"


def ratio(chains: LightChains) -> str:
    if chains.ratio is None:
        return ">100" if chains.kappa_share else "not measurable"
    return overview_wording.ratio(chains.ratio)


def rule(conditions: Iterable[Condition], tube: PanelTube) -> str:
    """In the instrument's own values, so that it can be drawn again in any analysis program."""
    return ", ".join(_interval(condition, tube) for condition in conditions)


def _interval(condition: Condition, tube: PanelTube) -> str:
    scale = tube.scales[tube.markers.index(condition.marker)]
    low, high = (
        two_digits(float(scale.value(level))) for level in (condition.low, condition.high + 1)
    )
    marker = condition.marker.replace("+", "/")
    if condition.low == 0:
        return f"{marker} below {high}"
    return f"{marker} above {low}" if condition.high == 255 else f"{marker} {low} to {high}"


def cautions(case: Case, findings: Findings) -> tuple[str, ...]:
    """Faults in the case and its measurement, then what speaks against the model's label."""
    sentences, chains = [*case.problems, *_tube_faults(case)], findings.light_chains
    if chains and review_rules.has_unexplained_light_chains(case, chains):
        sentences.append(
            f"The B cells are {RESTRICTIONS[chains.restriction]} (κ:λ {ratio(chains)})."
        )
    if diagnosis := case.diagnosis:
        sentences += [doubt for doubt in diagnosis.doubts if doubt not in diagnosis.quality_doubts]
    sentences += overview_doubts(case)
    return tuple(dict.fromkeys(sentences))


def _tube_faults(case: Case) -> Iterator[str]:
    tubes_with: dict[str, list[str]] = {}
    for tube in case.quality.tubes if case.quality else ():
        for finding in review_rules.faults_to_report(tube):
            tubes_with.setdefault(finding.reason, []).append(tube.tube)
    for reason, tubes in tubes_with.items():
        yield f"{'Tubes' if len(tubes) > 1 else 'Tube'} {', '.join(tubes)}: {reason}"


def simulation_warning(report: Report) -> str:
    if report.simulated:
        return "The model was trained on simulated cases. Do not use this report for a patient."
    if any(tube.description.simulated for tube in report.tubes):
        return "These tubes are simulated. Do not use this report for a patient."
    return ""
