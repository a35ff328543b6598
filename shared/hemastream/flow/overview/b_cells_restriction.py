"""Tests each subset of B cells for light-chain restriction."""

from collections.abc import Iterator, Sequence
from math import log

import numpy as np

from hemastream.arrays import Mask
from hemastream.flow.overview import b_cells_parameters as parameters
from hemastream.flow.overview.b_cells_clones import Clone, View
from hemastream.flow.overview.b_cells_subsets import (
    KAPPA,
    LAMBDA,
    NEITHER,
)
from hemastream.flow.overview.phenotypes import restriction_of
from hemastream_schemas.overview import (
    Restriction,
)

_POLYTYPIC = (
    parameters.NORMAL_KAPPA * (1 - parameters.NORMAL_WITHOUT_CHAIN),
    (1 - parameters.NORMAL_KAPPA) * (1 - parameters.NORMAL_WITHOUT_CHAIN),
    parameters.NORMAL_WITHOUT_CHAIN,
)


def restricted_subsets(view: View) -> Iterator[Clone]:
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
            ranked.append((_evidence(counted, _POLYTYPIC), Clone(view, subset, found)))
    tried, left = np.zeros(len(usable), bool), usable
    for _, clone in sorted(ranked, key=lambda each: -each[0]):
        if not (clone.subset & tried).any():
            tried |= clone.subset
            if clone.restriction == "absent" or _is_more_than_spillover(clone, left):
                left = left & ~clone.subset
                yield clone


def _is_more_than_spillover(clone: Clone, left: Mask) -> bool:
    """A light chain's dye may shift its cells in other markers, and so make a subset of them.

    That leaves the ratio normal and no gap. `left` are the clusters outside the earlier clones.
    """
    cells, is_kappa = clone.view.cells, clone.restriction == "kappa"
    kappas, lambdas, *_ = left @ cells.chain_counts
    lowest, highest = parameters.NORMAL_RATIOS
    if kappas > highest * lambdas if is_kappa else kappas < lowest * lambdas:
        return True
    with_chain = cells.chains == (KAPPA if is_kappa else LAMBDA)
    others = left & ~clone.subset
    inside, rest = (with_chain & clusters[cells.clusters] for clusters in (clone.subset, others))
    if np.count_nonzero(rest) < parameters.FEWEST_CELLS:
        apart = np.abs(cells.means(clone.subset) - cells.means(others)).max()
        return bool(apart > parameters.SAME_CLONE_WITHIN)
    return cells.separation(inside, rest) >= parameters.LEAST_SEPARATION


def _restriction(view: View, subset: Mask, size: int, counts: list[int]) -> Restriction | None:
    kappas, lambdas, neither = counts
    sizes, patterns = view.cells.sizes, view.patterns
    found = restriction_of(kappas / size, lambdas / size)
    if found in ("kappa", "lambda"):
        whole = size >= sizes @ patterns.mature
        skewed = whole or max(kappas, lambdas) >= parameters.SUBSET_RATIO * min(kappas, lambdas)
        return found if skewed and is_beyond_chance(kappas, lambdas) else None
    if neither < parameters.ABSENT_FROM * size:
        return None
    many = size >= max(parameters.ABSENT_OF_B_CELLS * sizes.sum(), 2 * parameters.FEWEST_CELLS)
    return "absent" if many or 2 * (sizes @ (subset & patterns.aberrant)) > size else None


def is_beyond_chance(kappas: int, lambdas: int) -> bool:
    """Whether these skewed counts are too many to be a sample of normal B cells."""
    usual = parameters.NORMAL_KAPPA_RANGE[kappas > lambdas]
    return _evidence((kappas, lambdas), (usual, 1 - usual)) >= parameters.LEAST_EVIDENCE


def _evidence(counts: Sequence[int], expected: Sequence[float]) -> float:
    """The log likelihood ratio of the counts' own shares against the expected ones."""
    total = sum(counts)
    return sum(n * log(n / total / share) for n, share in zip(counts, expected, strict=True) if n)
