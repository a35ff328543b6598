"""Finds T cells that differ from the tube's normal ones. Flow alone does not prove them a clone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hemastream.arrays import Mask
from hemastream.flow.fcs.markers import marker_order
from hemastream.flow.overview import t_cells_parameters as parameters
from hemastream.flow.overview.backgrounds import stain_histogram
from hemastream.flow.overview.gated import Finding, GatedTube, Search
from hemastream.flow.overview.phenotypes import middle, read_expression, reference_for
from hemastream.flow.overview.t_cells_subsets import PAN_T, UNSORTED, TCells, sort_t_cells
from hemastream_schemas.overview import AbnormalPopulation, Expression

_CLONALITY = "TRBC1 staining or T-cell receptor gene rearrangement, to show clonality"
_ON_MOST_LYMPHOCYTES = ("CD43", "CD45", "CD81")
_FURTHER_STAINS = {
    "CD4": ("CD26", "CD25", "CD10", "CD279"),
    "CD8": ("CD57", "CD16", "CD56"),
    "both": ("CD1a", "TdT", "TCL1"),
    "neither": ("TCRgd", "TCRab", "CD1a", "TdT"),
    UNSORTED: ("CD4", "CD8", "TCRgd"),
}


@dataclass(frozen=True)
class _Suspect:
    t_cells: TCells
    subset: str
    cells: Mask
    aberrant: tuple[str, ...]

    @property
    def share(self) -> float:
        return self.t_cells.lymphocytes.share(self.cells)


def find(tubes: Sequence[GatedTube]) -> Search:
    """At most one finding, since one clone shows in several ways and in several tubes."""
    shown = [t_cells for tube in tubes if (t_cells := sort_t_cells(tube))]
    with_cd3 = [each for each in shown if "T" in each.lymphocytes.tube.masks]
    if not with_cd3:
        return Search()
    gamma_delta = max(each.lymphocytes.share(each.gamma_delta) for each in shown)
    stained = {marker for each in shown for marker in each.lymphocytes.channels}
    # A tube with CD3 knows its T cells best, so CD5 is read there if it can be.
    readable = with_cd3 if any("CD5" in each.normal for each in with_cd3) else shown
    suspects = [s for each in readable for s in _antigen_losses(each, gamma_delta)]
    suspects += [s for each in with_cd3 for s in _odd_subsets(each)]
    suspects = (
        suspects
        or list(_losses_between_tubes(with_cd3, shown, gamma_delta))
        or [s for each in with_cd3 for s in _skewed_subsets(each, {"CD5", "CD7"} <= stained)]
    )
    findings = (_finding(suspects, stained),) if suspects else ()
    # CD3 alone shows too little of a T cell for the lack of a finding to mean anything.
    limits = [
        _detection_limit(each)
        for each in with_cd3
        if UNSORTED not in each.subsets or len(each.normal) > 1
    ]
    return Search(findings, {"aberrant_t": min(limits)} if limits else {})


def _least_share(t_cells: TCells) -> float:
    return max(parameters.LEAST_SHARE, parameters.FEWEST_CELLS / len(t_cells.lymphocytes.tube))


def _exceeds(t_cells: TCells, share: float, normally: float) -> bool:
    return share >= max(_least_share(t_cells), normally * t_cells.share)


def _detection_limit(t_cells: TCells) -> float:
    """What a clone would have to add to these T cells, for the loss that is hardest to see."""
    normally = max(parameters.NORMALLY_WITHOUT.values())
    added = t_cells.share * normally / (1 - normally)
    return min(max(_least_share(t_cells), parameters.MOST_EFFECTORS, added), 1.0)


def _antigen_losses(t_cells: TCells, gamma_delta: float) -> Iterator[_Suspect]:
    pool = t_cells.lymphocytes
    for subset, members in t_cells.subsets.items():
        for marker in (marker for marker in PAN_T if marker in t_cells.normal):
            normally = parameters.NORMALLY_WITHOUT[marker]
            if not _exceeds(t_cells, pool.share(members), normally):
                continue
            cells = _dimmed(t_cells, marker, subset)
            share = pool.share(cells)
            if marker != "CD3":  # Gamma-delta cells normally have little of the others.
                share -= pool.share(cells & t_cells.gamma_delta)
                if subset == UNSORTED and "TCRgd" not in pool.channels:
                    share -= gamma_delta
            if marker == "CD5" and subset != "CD4" and share < parameters.MOST_EFFECTORS:
                continue
            if _exceeds(t_cells, share, normally) and not _is_reactive(t_cells, marker, cells):
                yield _Suspect(t_cells, subset, cells, (marker,))


def _dimmed(t_cells: TCells, marker: str, subset: str) -> Mask:
    """A peak of its own, well below the normal cells. Their mere tail is not one."""
    values, normal = t_cells.lymphocytes[marker], t_cells.normal[marker]
    members = t_cells.subsets[subset]
    if marker == "CD5" and subset == "CD8":
        normal -= parameters.CD5_LOWER_ON_CD8
    histogram = stain_histogram(values, members)
    dim = [peak for peak in histogram.peaks(0.05) if peak <= normal - parameters.DIM_BY]
    if dim:
        return members & (values < histogram.valley(dim[-1], normal))
    # Cells that merge with the normal ones still pile up where a tail would be thinning out.
    edge = normal - parameters.DIM_BY
    beyond = members & (values < edge)
    before = members & (values < edge + parameters.DIM_BY / 2) & ~beyond
    piled = np.count_nonzero(beyond) > parameters.PILED_UP * np.count_nonzero(before)
    return beyond if piled else t_cells.lymphocytes.none


def _activated(t_cells: TCells) -> Mask:
    """With every sign of activation that the tube can show."""
    pool = t_cells.lymphocytes
    resting = t_cells.subsets["CD4"]
    signs = [
        pool[marker] > by + (middle(pool[marker].compress(resting)) if resting.any() else 0)
        for marker, by in parameters.ACTIVATED.items()
        if marker in pool.channels
    ]
    activated: Mask = np.all(signs, axis=0) if signs else pool.none
    return activated


def _is_reactive(t_cells: TCells, marker: str, cells: Mask) -> bool:
    """A viral infection makes CD8 cells bright for CD38, and dims their CD5 and CD7."""
    pool = t_cells.lymphocytes
    if marker not in ("CD5", "CD7") or "CD38" not in pool.channels or "CD8" not in t_cells.subsets:
        return False
    typical = cells & t_cells.subsets["CD8"] & _activated(t_cells) & pool.stained(marker)
    return pool.share(typical) > pool.share(cells) / 2


def _odd_subsets(t_cells: TCells) -> Iterator[_Suspect]:
    pool = t_cells.lymphocytes
    if UNSORTED in t_cells.subsets:
        return
    for subset, normally in (
        ("both", parameters.NORMALLY_BOTH),
        ("neither", parameters.NORMALLY_NEITHER),
    ):
        cells = t_cells.subsets[subset] & ~t_cells.gamma_delta
        if _exceeds(t_cells, pool.share(cells), normally):
            yield _Suspect(t_cells, subset, cells, ("CD4", "CD8"))
    of_t_cells, of_leucocytes = parameters.MOST_GAMMA_DELTA
    share = pool.share(t_cells.gamma_delta)
    if share >= of_leucocytes and _exceeds(t_cells, share, of_t_cells):
        aberrant = ("TCRgd",) if "TCRgd" in pool.channels else ("CD4", "CD8")
        yield _Suspect(t_cells, "neither", t_cells.gamma_delta, aberrant)


def _losses_between_tubes(
    with_cd3: Sequence[TCells], shown: Sequence[TCells], gamma_delta: float
) -> Iterator[_Suspect]:
    """Where CD3 and CD5 are in different tubes, fewer cells with CD5 means that some lost it."""
    if any("CD5" in each.lymphocytes.channels for each in with_cd3):
        return
    counted = with_cd3[0]
    for other in shown:
        pool = other.lymphocytes
        if "T" in pool.tube.masks:
            continue
        here, there = pool.share(~pool.none), counted.lymphocytes.share(~counted.lymphocytes.none)
        if "B" not in counted.lymphocytes.tube.masks:  # Its lymphocytes still hold the B cells.
            here += pool.tube.masks["B"].mean()
        if not here or abs(here - there) > parameters.TUBES_ALIKE * there:
            continue
        missing = counted.share - other.share * there / here - gamma_delta
        normally = parameters.NORMALLY_WITHOUT["CD5"]
        if missing >= parameters.MOST_EFFECTORS and _exceeds(counted, missing, normally):
            # The tube cannot tell them from NK cells, so an even part stands for them.
            without = np.flatnonzero(~other.cells)
            size = min(round(missing * len(pool.tube)), len(without))
            cells = pool.none.copy()
            cells[without[np.arange(size) * len(without) // size]] = True
            yield _Suspect(other, UNSORTED, cells, ("CD5",))


def _skewed_subsets(t_cells: TCells, antigens_intact: bool) -> Iterator[_Suspect]:
    """The last resort, for a clone whose loss the panel has no antibody for, or that has none."""
    pool = t_cells.lymphocytes
    if UNSORTED in t_cells.subsets:
        return
    shows_activation = any(marker in pool.channels for marker in parameters.ACTIVATED)
    for subset, other in (("CD4", "CD8"), ("CD8", "CD4")):
        cells = t_cells.subsets[subset]
        may_be_reactive = subset == "CD8" and not shows_activation
        if may_be_reactive and antigens_intact:
            continue
        share = pool.share(cells & ~_activated(t_cells) if subset == "CD8" else cells)
        lenient = share >= parameters.LARGE_SUBSET and not (antigens_intact or may_be_reactive)
        ratio = parameters.SKEWED_RATIOS[subset] if lenient else parameters.EXTREME_RATIO
        least = max(parameters.EXPANDED_SUBSET, _least_share(t_cells))
        if share >= max(least, ratio * pool.share(t_cells.subsets[other])):
            yield _Suspect(t_cells, subset, cells, ("CD4:CD8",))


def _finding(suspects: Sequence[_Suspect], stained: set[str]) -> Finding:
    best = max(suspects, key=lambda each: (each.subset != UNSORTED, each.share))
    pool = best.t_cells.lymphocytes
    same = [
        each
        for each in suspects
        if each.t_cells is best.t_cells and pool.share(each.cells & best.cells) > best.share / 2
    ]
    lacking = [m for m in (*PAN_T, *_FURTHER_STAINS[best.subset]) if m not in stained]
    population = AbnormalPopulation(
        kind="aberrant_t",
        share=best.share,
        tube=pool.tube.name,
        phenotype=tuple(
            sorted(
                read_t_cells(best.t_cells, best.cells), key=lambda each: marker_order(each.marker)
            )
        ),
        aberrant=tuple(dict.fromkeys(marker for each in same for marker in each.aberrant)),
        next_test=_CLONALITY + (f"; stain for {', '.join(lacking)}" if lacking else ""),
    )
    return Finding(population, {pool.tube.name: pool.in_tube(best.cells)})


def read_t_cells(t_cells: TCells, cells: Mask) -> Iterator[Expression]:
    """Against the tube's normal T cells. `cells` runs over its lymphocytes other than B cells."""
    pool = t_cells.lymphocytes
    for marker, channel in pool.channels.items():
        normal = t_cells.normal.get(marker)
        if marker in _ON_MOST_LYMPHOCYTES:
            normal = middle(pool[marker])
        spread = pool.tube.backgrounds[channel].spread
        reference = reference_for(marker, 0.0, spread, normal, normal)
        values = pool[marker].compress(cells)
        yield read_expression(marker, pool.tube.name, values, reference)
