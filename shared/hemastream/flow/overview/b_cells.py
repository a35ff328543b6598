"""Finds clones of mature B cells, and joins what several tubes show of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log

import numpy as np

from hemastream.arrays import Mask
from hemastream.flow.fcs.markers import marker_order
from hemastream.flow.overview import b_cells_parameters as parameters
from hemastream.flow.overview.b_cells_clones import Clone, View
from hemastream.flow.overview.b_cells_patterns import Patterns
from hemastream.flow.overview.b_cells_restriction import restricted_subsets
from hemastream.flow.overview.b_cells_subsets import (
    CHAINS,
    KAPPA,
    LAMBDA,
    NEITHER,
    ON_ALL_B_CELLS,
    BCells,
)
from hemastream.flow.overview.differential import TELLING_MARKERS, differential
from hemastream.flow.overview.gated import Finding, GatedTube, Search
from hemastream_schemas.overview import (
    AbnormalPopulation,
    Candidate,
    Expression,
    FindingKind,
)

_NOT_ON_NORMAL_B_CELLS = ("CD5", "CD10", "CD11c", "CD43", "CD103", "CD123")
_DESCRIBE_A_CLONE = {*TELLING_MARKERS, *CHAINS} - {"CD19"}
_SHOW_A_PATTERN = (
    *({"CD5", other} for other in ("CD20", "CD22", "CD79b", "CD81", "FMC7", "CD43")),
    {"CD10", "CD20"},
    {"CD11c", "CD103"},
    {"CD11c", "CD25"},
)


@dataclass(frozen=True)
class BCellSearch(Search):
    kappa_to_lambda: float | None = None
    differential: tuple[Candidate, ...] = ()
    """Of the largest clone."""


def find(tubes: Sequence[GatedTube]) -> BCellSearch:
    cells = (BCells(tube) for tube in tubes if _is_worth_searching(tube))
    views = [View(each, Patterns(each)) for each in cells]
    has_chains = any(view.shows_chains for view in views)
    suspects = [clone for view in views for clone in restricted_subsets(view)]
    suspects += [clone for view in views for clone in _aberrant(view, has_chains)]
    clones: list[Clone] = []
    for clone in sorted(suspects, key=lambda clone: (not clone.restriction, -clone.size)):
        if not any(_is_part_of(clone, known) for known in clones):
            others = (view for view in views if view is not clone.view)
            matches = ((view, _counterpart(clone, view)) for view in others)
            clone.elsewhere = [(view, subset) for view, subset in matches if subset is not None]
            clones.append(clone)
    findings = tuple(_finding(clone) for clone in sorted(clones, key=lambda clone: -clone.share))
    candidates = differential(findings[0].population) if findings else ()
    limits = _detection_limits(tubes, {v.cells.tube.name for v in views if not v.shows_chains})
    return BCellSearch(findings, limits, _kappa_to_lambda(views), candidates)


def _is_worth_searching(tube: GatedTube) -> bool:
    """A tube for T cells often has CD19, but nothing that would describe a clone."""
    if "B" not in tube.masks or _DESCRIBE_A_CLONE.isdisjoint(tube.markers("B")):
        return False
    return bool(np.count_nonzero(tube.masks["B"]) >= parameters.FEWEST_CELLS)


def _kappa_to_lambda(views: Sequence[View]) -> float | None:
    """Of the tube that shows most. If no cell has lambda, the ratio is at least this."""
    by_tube = ((view.patterns.mature @ view.cells.chain_counts)[:NEITHER] for view in views)
    counts = max(by_tube, key=sum, default=())
    if sum(counts) < parameters.FEWEST_CELLS:
        return None
    return float(counts[KAPPA] / max(counts[LAMBDA], 1))


def _detection_limits(tubes: Sequence[GatedTube], unreadable: set[str]) -> dict[FindingKind, float]:
    """A clone that looks like the normal B cells must also outweigh them, so it needs more."""
    limits: dict[FindingKind, float] = {}
    for tube in tubes:
        if "B" in tube.masks and len(tube) >= parameters.FEWEST_CELLS:
            markers = tube.markers("B").keys()
            sought: dict[FindingKind, bool] = {
                "light_chain_restriction": markers >= set(CHAINS) and tube.name not in unreadable,
                "aberrant_b": any(markers >= needed for needed in _SHOW_A_PATTERN),
            }
            for kind in filter(sought.get, sought):
                limits[kind] = min(limits.get(kind, 1), parameters.FEWEST_CELLS / len(tube))
    return limits


def _aberrant(view: View, has_chains: bool) -> Iterator[Clone]:
    """Where a tube has light chains they decide, since a polytypic subset is no clone."""
    subset = view.patterns.aberrant | (view.patterns.dominant & (not has_chains))
    if not view.shows_chains and subset @ view.cells.sizes >= parameters.FEWEST_CELLS:
        yield Clone(view, _with_fringe(view, subset), None)


def _with_fringe(view: View, core: Mask) -> Mask:
    """A pattern may hold only for part of a clone. The rest adjoins it with no gap between."""
    cells = view.cells
    for subset in cells.subsets[::-1] & view.patterns.mature:
        fringe = subset & ~core
        if not 0 < fringe @ cells.sizes <= 2 * ((subset & core) @ cells.sizes):
            continue
        apart = cells.separation(core[cells.clusters], fringe[cells.clusters])
        if apart < parameters.LEAST_SEPARATION:
            whole: Mask = core | fringe
            return whole
    return core


def _is_part_of(clone: Clone, known: Clone) -> bool:
    if {clone.restriction, known.restriction} == {"kappa", "lambda"}:
        return False
    cells = clone.view.cells
    for view, subset in [(known.view, known.subset), *known.elsewhere]:
        if view is clone.view:
            apart = np.abs(cells.means(subset) - cells.means(clone.subset)).max()
            return bool((subset & clone.subset).any() or apart < parameters.SAME_CLONE_WITHIN)
    return False


def _counterpart(clone: Clone, view: View) -> Mask | None:
    """The subset of another tube that is most like the clone in size and in shared markers."""
    here, there = clone.view.cells, view.cells
    subsets = np.vstack(
        [there.subsets & view.patterns.mature, there.subsets, view.patterns.aberrant]
    )
    sizes = np.maximum(subsets @ there.sizes, 0.5)
    size_off = np.log(sizes / len(there.tube) / clone.share)
    cost = size_off**2 / (parameters.SIZE_ERROR**2 + 2 / clone.size)
    # Dyes may differ between tubes, so each level is taken from that of all the tube's B cells.
    own = dict(
        zip(here.levels, here.means(clone.subset) - here.means(here.subsets[-1]), strict=True)
    )
    levels = (there.means(subsets) - there.means(there.subsets[-1])).T
    for marker, level in zip(there.levels, levels, strict=True):
        if marker in own:
            cost += ((level - own[marker]) / parameters.LEVEL_ERROR) ** 2
    cost -= 4 * ((subsets & view.patterns.aberrant) @ there.sizes) / sizes
    cost[np.abs(size_off) > log(parameters.SAME_SIZE_WITHIN)] = np.inf
    best = int(cost.argmin())
    return subsets[best] if np.isfinite(cost[best]) else None


def _finding(clone: Clone) -> Finding:
    expressions: dict[str, Expression] = {}
    masks = {}
    for view, subset in [(clone.view, clone.subset), *clone.elsewhere]:
        cells = view.cells
        members = clone.members if view is clone.view else subset[cells.clusters]
        expressions = cells.phenotype(members, normal_cells(view, subset)) | expressions
        masks[cells.tube.name] = cells.in_tube(members)
    phenotype = tuple(expressions[marker] for marker in sorted(expressions, key=marker_order))
    aberrant = [each.marker for each in phenotype if _is_aberrant(each)]
    population = AbnormalPopulation(
        kind="light_chain_restriction" if clone.restriction else "aberrant_b",
        share=clone.share,
        tube=clone.view.cells.tube.name,
        restriction=clone.restriction,
        phenotype=phenotype,
        aberrant=(*aberrant, *(["SSC"] if clone.view.cells.are_large(clone.members) else [])),
    )
    return Finding(population, masks)


def normal_cells(view: View, clone: Mask) -> Mask:
    """The other mature B cells, without clusters that may be the clone's fringe."""
    cells = view.cells
    others = view.patterns.mature & ~view.patterns.aberrant & ~view.patterns.large & ~clone
    if others @ cells.sizes < 0.2 * (clone @ cells.sizes):
        apart = np.abs(cells.means(np.eye(len(clone), dtype=bool)) - cells.means(clone)).max(axis=1)
        others &= apart > parameters.CLEARLY_DIM_BY
    normal: Mask = others[cells.clusters]
    return normal


def _is_aberrant(expression: Expression) -> bool:
    if expression.marker in ON_ALL_B_CELLS:
        return expression.intensity != "positive"
    return expression.marker in _NOT_ON_NORMAL_B_CELLS and expression.intensity != "negative"
