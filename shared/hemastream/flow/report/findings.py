"""What the deciding populations look like: phenotype, light chains and the Matutes score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hemastream.flow.fcs.markers import marker_order
from hemastream.flow.preparation.levels import PreparedCase
from hemastream.flow.report.staining import FEWEST_EVENTS, Staining, b_cells, channel_with
from hemastream.flow.scoring.cross_check import CELLS_OF, unexplained_findings
from hemastream_schemas.cases import CaseDiagnosed
from hemastream_schemas.diagnoses import Diagnosis, Population, Quality
from hemastream_schemas.drafts import Criterion, LightChains
from hemastream_schemas.overview import Expression, Restriction

SHOWN_POPULATIONS = 4
SCATTER = ("FSC", "SSC")

_UNKNOWN = "unknown"
_SAME_CLONE_WITHIN = 4.0
_B_CELL_MARKERS = ("CD19", "CD5", "CD23", "CD10", "CD20")
_HAIRY_CELL_MARKERS = ("CD103", "CD11c", "CD25")
_WEAK = ("negative", "partial", "dim")


@dataclass(frozen=True)
class Findings:
    clone: Population | None = None
    """The population that best stands for the abnormal cells, if one exceeds the controls."""
    phenotype: tuple[Expression, ...] = ()
    clone_restriction: Restriction | None = None
    b_cells: Staining | None = None
    few_b_cells: bool = False
    """The panel could show their light chains, but the sample has next to none."""
    light_chains: LightChains | None = None
    matutes: tuple[Criterion, ...] = ()


def shown_populations(diagnosis: Diagnosis | None) -> list[Population]:
    """The weightiest, and any like no trained class. Plots and exports use this order."""
    found = diagnosis.populations if diagnosis else ()
    unknown = [p for p in found if p.speaks_for == _UNKNOWN][:1]
    known = [p for p in found if p.speaks_for != _UNKNOWN]
    return known[: SHOWN_POPULATIONS - len(unknown)] + unknown


def is_raised(population: Population) -> bool:
    return (
        population.share > population.controls_high
        or population.share_of_events > population.controls_high_of_events
    )


def find(prepared: PreparedCase, diagnosis: Diagnosis, quality: Quality | None) -> Findings:
    atypical = {tube.tube for tube in quality.tubes if tube.findings} if quality else set()
    abnormal = _abnormal_populations(diagnosis, atypical)
    views = [Staining(p.tube, prepared.tubes[p.tube], prepared.mask(p)) for p in abnormal]
    views = [view for view in views if view.events >= FEWEST_EVENTS]
    expressions: dict[str, Expression] = {}
    for view in views:
        for marker in view.tube.markers:
            if marker not in SCATTER and marker not in expressions:
                expressions[marker] = view.expression(marker)
    phenotype = tuple(expressions[marker] for marker in sorted(expressions, key=marker_order))
    cells = _light_chain_cells(prepared)
    few = cells is not None and cells.events < FEWEST_EVENTS
    of_b_cells = any(_has(each, "CD19") and each.intensity != "negative" for each in phenotype)
    chains = next(filter(None, (view.light_chains() for view in views)), None)
    # A population with both chains may be a clone among normal cells, so it proves nothing.
    restriction = chains.restriction if chains and chains.restriction != "polytypic" else None
    return Findings(
        clone=abnormal[0] if abnormal else None,
        phenotype=phenotype,
        clone_restriction=restriction if of_b_cells else None,
        b_cells=cells,
        few_b_cells=few,
        light_chains=cells.light_chains() if cells and not few else None,
        matutes=matutes_criteria(phenotype) if of_b_cells else (),
    )


def with_overview(findings: Findings, case: CaseDiagnosed) -> Findings:
    """One population gets one phenotype: the overview's, which is read from cleaner gates."""
    found = list(case.overview.findings) if case.overview else []
    if case.diagnosis:
        size = findings.clone.share_of_events if findings.clone else 0
        unexplained = unexplained_findings(case, case.diagnosis)
        found = [f for f in found if f not in unexplained and _alike_in_size(f.share, size)]
    if not found or not (first := found[0]).phenotype:
        return findings
    return replace(
        findings,
        phenotype=first.phenotype,
        clone_restriction=None if first.restriction == "polytypic" else first.restriction,
        matutes=matutes_criteria(first.phenotype) if CELLS_OF[first.kind] == "B" else (),
    )


def _abnormal_populations(diagnosis: Diagnosis, atypical_tubes: set[str]) -> list[Population]:
    """The weightiest raised population, then those in other tubes that may be the same cells."""
    by_tube: dict[str, Population] = {}
    for population in diagnosis.populations:
        if is_raised(population) and (not diagnosis.normal or population.speaks_for == _UNKNOWN):
            by_tube.setdefault(population.tube, population)
    # What stands out in a spoiled tube may be the spoiling, so a sound tube leads.
    found = sorted(by_tube.values(), key=lambda population: population.tube in atypical_tubes)
    return [
        each for each in found if _alike_in_size(found[0].share_of_events, each.share_of_events)
    ]


def _alike_in_size(one: float, other: float) -> bool:
    smaller, larger = sorted((one, other))
    return smaller * _SAME_CLONE_WITHIN >= larger


def _light_chain_cells(prepared: PreparedCase) -> Staining | None:
    for name, tube in prepared.tubes.items():
        if channel_with(tube, "Kappa") and channel_with(tube, "Lambda"):
            return b_cells(name, tube)
    return None


def _has(expression: Expression, *antigens: str) -> bool:
    return not set(antigens).isdisjoint(expression.marker.split("+"))


def matutes_criteria(phenotype: Sequence[Expression]) -> tuple[Criterion, ...]:
    """As Moreau revised them, with CD22 standing in where the panel has no CD79b."""
    seen = {expression.marker: expression.intensity for expression in phenotype}
    chains = [each.intensity for each in phenotype if _has(each, "Kappa", "Lambda")]
    fifth = "CD79b" if "CD79b" in seen else "CD22"
    if len(chains) < 2 or not seen.keys() >= {"CD5", "CD23", "FMC7", fifth}:
        return ()
    criteria = {
        "CD5 positive": seen["CD5"] != "negative",
        "CD23 positive": seen["CD23"] != "negative",
        "FMC7 negative": seen["FMC7"] == "negative",
        "Surface immunoglobulin weak": all(intensity in _WEAK for intensity in chains),
        f"{fifth} weak or negative": seen[fifth] in _WEAK,
    }
    return tuple(Criterion(name=name, met=met) for name, met in criteria.items())


def distinguishing_markers(
    expressions: Sequence[Expression], clone: Population
) -> list[Expression]:
    """On a B-cell panel, the markers that tell lymphomas apart; on others, all that are there."""
    by_marker = {expression.marker: expression for expression in expressions}
    if len(by_marker.keys() & set(_B_CELL_MARKERS)) < 3:
        ruled = {condition.marker for condition in clone.conditions}
        antigens = [e for e in expressions if e.marker not in ("Kappa", "Lambda")]
        return [e for e in antigens if e.marker in ruled or e.intensity != "negative"]
    usual = [by_marker[marker] for marker in _B_CELL_MARKERS if marker in by_marker]
    hairy = [by_marker[marker] for marker in _HAIRY_CELL_MARKERS if marker in by_marker]
    return usual + [each for each in hairy if each.intensity in ("positive", "bright")]
