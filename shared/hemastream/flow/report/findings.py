"""What the deciding populations look like: phenotype, light chains and the Matutes score."""

from collections.abc import Sequence
from dataclasses import dataclass

from hemastream.flow.preparation import PreparedCase
from hemastream.flow.report.staining import FEWEST_EVENTS, Staining, b_cells, channel_with
from hemastream_schemas.diagnoses import Diagnosis, Population
from hemastream_schemas.reports import Criterion, Expression, LightChains

SHOWN_POPULATIONS = 4
SCATTER = ("FSC", "SSC")

_CLEAR_EXCESS = 2.0
_SAME_CLONE_WITHIN = 4.0
_WEAK = ("negative", "partial", "dim")


@dataclass(frozen=True)
class Findings:
    clone: Population | None = None
    """The population that best stands for the abnormal cells, if one clearly exceeds controls."""
    phenotype: tuple[Expression, ...] = ()
    clone_chains: LightChains | None = None
    b_cells: Staining | None = None
    light_chains: LightChains | None = None
    matutes: tuple[Criterion, ...] = ()


def shown_populations(diagnosis: Diagnosis) -> list[Population]:
    """The weightiest, and the one that the summary describes. Plots and exports number them so."""
    shown = list(diagnosis.populations[:SHOWN_POPULATIONS])
    for clone in _abnormal_populations(diagnosis)[:1]:
        if clone not in shown:
            shown[-1] = clone
    return shown


def find(prepared: PreparedCase, diagnosis: Diagnosis) -> Findings:
    abnormal = _abnormal_populations(diagnosis)
    views = [Staining(p.tube, prepared.tubes[p.tube], prepared.mask(p)) for p in abnormal]
    views = [view for view in views if view.events >= FEWEST_EVENTS]
    expressions: dict[str, Expression] = {}
    for view in views:
        for marker in view.tube.markers:
            if marker not in SCATTER and marker not in expressions:
                expressions[marker] = view.expression(marker)
    phenotype = tuple(expressions.values())
    cells = _light_chain_cells(prepared)
    of_b_cells = any(_has(each, "CD19") and each.intensity != "negative" for each in phenotype)
    clone_chains = next(filter(None, (view.light_chains() for view in views)), None)
    return Findings(
        clone=abnormal[0] if abnormal else None,
        phenotype=phenotype,
        clone_chains=clone_chains if of_b_cells else None,
        b_cells=cells,
        light_chains=cells.light_chains() if cells else None,
        matutes=matutes_criteria(phenotype) if of_b_cells else (),
    )


def _abnormal_populations(diagnosis: Diagnosis) -> list[Population]:
    """The clearest population in excess, then those in other tubes that may be the same cells."""
    if diagnosis.normal:
        return []
    excessive = [p for p in diagnosis.populations if p.share > _CLEAR_EXCESS * p.controls_high]
    by_tube: dict[str, Population] = {}
    for population in sorted(excessive, key=_clear_excess, reverse=True):
        by_tube.setdefault(population.tube, population)
    best = list(by_tube.values())
    return [p for p in best if p.share_of_events * _SAME_CLONE_WITHIN >= best[0].share_of_events]


def _clear_excess(population: Population) -> float:
    """Large, and little mixed with cells that controls have too."""
    return population.share_of_events * (1 - population.controls_high / population.share) ** 4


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
