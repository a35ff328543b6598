"""Finds clones of mature B cells, and joins what several tubes show of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import log

import numpy as np

from hemastream.arrays import Mask
from hemastream.flow.fcs.markers import marker_order
from hemastream.flow.overview import b_cells_parameters as parameters
from hemastream.flow.overview.b_cells_patterns import Patterns
from hemastream.flow.overview.b_cells_subsets import (
    BOTH,
    CHAINS,
    KAPPA,
    LAMBDA,
    NEITHER,
    ON_ALL_B_CELLS,
    BCells,
)
from hemastream.flow.overview.differential import TELLING_MARKERS, differential
from hemastream.flow.overview.gated import Finding, GatedTube, Search
from hemastream.flow.overview.phenotypes import restriction_of
from hemastream_schemas.overview import (
    AbnormalPopulation,
    Candidate,
    Expression,
    FindingKind,
    Restriction,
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


@dataclass(frozen=True)
class _View:
    cells: BCells
    patterns: Patterns

    @property
    def shows_chains(self) -> bool:
        """Not if most B cells stain for both, as in a sample that was poorly washed."""
        both = self.cells.chain_counts[:, BOTH].sum()
        return self.cells.chains is not None and bool(2 * both < len(self.cells.rows))


@dataclass
class _Clone:
    view: _View
    subset: Mask
    restriction: Restriction | None
    elsewhere: list[tuple[_View, Mask]] = field(default_factory=list)

    @property
    def members(self) -> Mask:
        """The subset's cells, without those of the other light chain."""
        cells = self.view.cells
        members: Mask = self.subset[cells.clusters]
        if self.restriction in ("kappa", "lambda"):
            members &= cells.chains != (LAMBDA if self.restriction == "kappa" else KAPPA)
        return members

    @property
    def size(self) -> float:
        """Each cell with the other chain stands for some normal cells with the clone's."""
        counts, kappa = self.subset @ self.view.cells.chain_counts, parameters.NORMAL_KAPPA
        normal = {"kappa": counts[LAMBDA] / (1 - kappa), "lambda": counts[KAPPA] / kappa}
        return float(self.subset @ self.view.cells.sizes - normal.get(self.restriction or "", 0))

    @property
    def share(self) -> float:
        return self.size / len(self.view.cells.tube)


def find(tubes: Sequence[GatedTube]) -> BCellSearch:
    cells = (BCells(tube) for tube in tubes if _is_worth_searching(tube))
    views = [_View(each, Patterns(each)) for each in cells]
    has_chains = any(view.shows_chains for view in views)
    suspects = [clone for view in views for clone in _restricted(view)]
    suspects += [clone for view in views for clone in _aberrant(view, has_chains)]
    clones: list[_Clone] = []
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


def _kappa_to_lambda(views: Sequence[_View]) -> float | None:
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


def _restricted(view: _View) -> Iterator[_Clone]:
    """The subsets whose light chains are least like those of normal cells, without overlap."""
    cells = view.cells
    if cells.chains is None:
        return
    counts = cells.chain_counts[:, : NEITHER + 1]
    # Precursors and plasma cells count only if they show a chain, as Burkitt lymphoma's cells do.
    clear = (cells.chain_contrast > parameters.CLEAR_CHAIN) & (counts[:, NEITHER] < cells.sizes / 4)
    clear &= ~view.patterns.large
    usable = view.patterns.mature | (view.patterns.genuine & clear)
    subsets = cells.subsets & usable
    ranked = []
    for subset, counted, size in zip(
        subsets, (subsets @ counts).tolist(), (subsets @ cells.sizes).tolist(), strict=True
    ):
        if size >= parameters.FEWEST_CELLS and (found := _restriction(view, subset, size, counted)):
            ranked.append((_evidence(counted, _POLYTYPIC), _Clone(view, subset, found)))
    kappas, lambdas, _ = usable @ counts
    lowest, highest = parameters.NORMAL_RATIOS
    whole_is_skewed = not lowest * lambdas <= kappas <= highest * lambdas
    taken = np.zeros(len(usable), bool)
    for _, clone in sorted(ranked, key=lambda each: -each[0]):
        if not (clone.subset & taken).any():
            taken |= clone.subset
            if whole_is_skewed or _stands_apart(clone):
                yield clone


def _stands_apart(clone: _Clone) -> bool:
    """Spillover from a light chain's dye skews the fringe of normal cells, but leaves no gap."""
    if clone.restriction == "absent":
        return True
    cells = clone.view.cells
    with_chain = cells.chains == (KAPPA if clone.restriction == "kappa" else LAMBDA)
    inside = clone.subset[cells.clusters]
    rest = with_chain & ~inside
    if np.count_nonzero(rest) < parameters.FEWEST_CELLS / 2:
        apart = np.abs(cells.means(clone.subset) - cells.means(~clone.subset)).max()
        return bool(apart > parameters.SAME_CLONE_WITHIN)
    return cells.separation(with_chain & inside, rest) >= parameters.LEAST_SEPARATION


_POLYTYPIC = (
    parameters.NORMAL_KAPPA * (1 - parameters.NORMAL_WITHOUT_CHAIN),
    (1 - parameters.NORMAL_KAPPA) * (1 - parameters.NORMAL_WITHOUT_CHAIN),
    parameters.NORMAL_WITHOUT_CHAIN,
)


def _restriction(view: _View, subset: Mask, size: int, counts: list[int]) -> Restriction | None:
    kappas, lambdas, neither = counts
    sizes, patterns = view.cells.sizes, view.patterns
    found = restriction_of(kappas / size, lambdas / size)
    if found in ("kappa", "lambda"):
        usual = parameters.NORMAL_KAPPA_RANGE[found == "kappa"]
        whole = size >= sizes @ patterns.mature
        skewed = whole or max(kappas, lambdas) >= parameters.SUBSET_RATIO * min(kappas, lambdas)
        sure = _evidence((kappas, lambdas), (usual, 1 - usual)) >= parameters.LEAST_EVIDENCE
        return found if skewed and sure else None
    if neither < parameters.ABSENT_FROM * size:
        return None
    many = size >= max(parameters.ABSENT_OF_B_CELLS * sizes.sum(), 2 * parameters.FEWEST_CELLS)
    return "absent" if many or 2 * (sizes @ (subset & patterns.aberrant)) > size else None


def _evidence(counts: Sequence[int], expected: Sequence[float]) -> float:
    """The log likelihood ratio of the counts' own shares against the expected ones."""
    total = sum(counts)
    return sum(n * log(n / total / share) for n, share in zip(counts, expected, strict=True) if n)


def _aberrant(view: _View, has_chains: bool) -> Iterator[_Clone]:
    """Where a tube has light chains they decide, since a polytypic subset is no clone."""
    subset = view.patterns.aberrant | (view.patterns.dominant & (not has_chains))
    if not view.shows_chains and subset @ view.cells.sizes >= parameters.FEWEST_CELLS:
        yield _Clone(view, _with_fringe(view, subset), None)


def _with_fringe(view: _View, core: Mask) -> Mask:
    """A pattern may hold only for part of a clone. The rest adjoins it with no gap between."""
    cells = view.cells
    for subset in cells.subsets[::-1] & view.patterns.mature:
        fringe = subset & ~core
        if not 0 < fringe @ cells.sizes <= 2 * ((subset & core) @ cells.sizes):
            continue
        apart = cells.separation(core[cells.clusters], fringe[cells.clusters])
        if apart < parameters.LEAST_SEPARATION:
            return core | fringe
    return core


def _is_part_of(clone: _Clone, known: _Clone) -> bool:
    if {clone.restriction, known.restriction} == {"kappa", "lambda"}:
        return False
    cells = clone.view.cells
    for view, subset in [(known.view, known.subset), *known.elsewhere]:
        if view is clone.view:
            apart = np.abs(cells.means(subset) - cells.means(clone.subset)).max()
            return bool((subset & clone.subset).any() or apart < parameters.SAME_CLONE_WITHIN)
    return False


def _counterpart(clone: _Clone, view: _View) -> Mask | None:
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


def _finding(clone: _Clone) -> Finding:
    expressions: dict[str, Expression] = {}
    masks = {}
    for view, subset in [(clone.view, clone.subset), *clone.elsewhere]:
        cells = view.cells
        members = clone.members if view is clone.view else subset[cells.clusters]
        expressions = cells.phenotype(members, _normal(view, subset)) | expressions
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


def _normal(view: _View, clone: Mask) -> Mask:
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
