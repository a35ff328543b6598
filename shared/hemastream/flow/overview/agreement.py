"""Compares the tubes of a case, which should all hold the same cells."""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product
from math import asin, sqrt
from statistics import median
from typing import NamedTuple, get_args

import numpy as np

from hemastream.arrays import Mask
from hemastream.flow.overview import parameters
from hemastream.flow.overview.gated import GatedTube
from hemastream.flow.overview.lineages import gating_channels
from hemastream_schemas.overview import Disagreement, Lineage

_LINEAGES: tuple[Lineage, ...] = get_args(Lineage)
_NAMED_LYMPHOCYTES: tuple[Lineage, ...] = ("T", "B")
_ON_SOME_LYMPHOCYTES = ("CD5", "CD4", "CD8")


class _Count(NamedTuple):
    share: float
    cells: int
    gated_by: tuple[str, ...]


def case_lineages(tubes: Sequence[GatedTube]) -> dict[Lineage, float]:
    """The median of the tubes' shares. Tubes that can tell leucocytes by CD45 are preferred."""
    shares = {}
    for lineage in _LINEAGES:
        showing = [tube for tube in tubes if lineage in tube.summary.lineages]
        with_cd45 = [tube for tube in showing if "lymphocytes" in tube.summary.lineages]
        if best := with_cd45 or showing:
            shares[lineage] = median(tube.summary.lineages[lineage] for tube in best)
    return shares


def find_disagreements(tubes: Sequence[GatedTube]) -> tuple[Disagreement, ...]:
    found = []
    # Which dim cells are blasts depends on a tube's markers, so they count as lymphocytes.
    passed_over = {"blasts"}
    if all(tube.summary.lineages.get("blasts", 0) > parameters.MANY_BLASTS for tube in tubes):
        passed_over |= {"monocytes", "lymphocytes"}
    for lineage in _LINEAGES:
        showing = [tube for tube in tubes if lineage in tube.summary.lineages]
        if lineage in passed_over or len(showing) < 2:
            continue
        counts = [_count(tube, lineage) for tube in showing]
        if any(_differ(*pair) for pair in combinations(counts, 2)):
            shares = {tube.name: tube.summary.lineages[lineage] for tube in showing}
            found.append(Disagreement(lineage=lineage, shares=shares))
    if found or "lymphocytes" in passed_over:
        return tuple(found)
    gated = [tube for tube in tubes if tube.monocyte_region is not None]
    return (*_without_room(gated), *_by_shared_markers(gated))


def _without_room(tubes: Sequence[GatedTube]) -> Iterator[Disagreement]:
    """A tube that cannot name T or B cells must still have unnamed lymphocytes enough for them."""
    for lineage, other in permutations(_NAMED_LYMPHOCYTES):
        showing = [tube for tube in tubes if lineage in tube.masks]
        blind = [tube for tube in tubes if lineage not in tube.masks and other in tube.masks]
        for one, two in product(showing, blind):
            seen = _small_cells(one, one.masks[lineage], lineage)
            unnamed = ~two.masks[other]
            if lineage == "B" and "NK" in two.masks:
                unnamed &= ~two.masks["NK"]
            room = _small_cells(two, unnamed, other)
            if seen.share > room.share and _differ(seen, room):
                shares = {one.name: seen.share, two.name: room.share}
                yield Disagreement(lineage=lineage, shares=shares, at_most_in=(two.name,))
                break


def _by_shared_markers(tubes: Sequence[GatedTube]) -> Iterator[Disagreement]:
    """Dyes differ, so one tube's clearly stained cells are held against another's faintest."""
    for marker in _ON_SOME_LYMPHOCYTES:
        stained = [tube for tube in tubes if marker in tube.backgrounds]
        for one, two in permutations(stained, 2):
            cells = _above_cutoff(one, marker, parameters.CLEARLY_ABOVE_CUTOFF)
            if "B" in one.masks:  # A clone's other stains may spill into the channel.
                cells &= ~one.masks["B"]
            clearly = _small_cells(one, cells, marker)
            cells = _above_cutoff(two, marker, -parameters.FAINTLY_BELOW_CUTOFF)
            faintly = _small_cells(two, cells, marker)
            if clearly.share > faintly.share and _differ(clearly, faintly):
                shares = {one.name: clearly.share, two.name: faintly.share}
                yield Disagreement(lineage="lymphocytes", marker=marker, shares=shares)
                break


def _above_cutoff(tube: GatedTube, marker: str, by: float) -> Mask:
    return tube.values[marker] > tube.backgrounds[marker].cutoff + by


def _small_cells(tube: GatedTube, chosen: Mask, marker: str) -> _Count:
    """Those of the chosen cells that every tube takes for lymphocytes or blasts."""
    cells = chosen & (tube.masks["lymphocytes"] | tube.masks["blasts"])
    if tube.monocyte_region is not None:
        cells &= ~tube.monocyte_region
    return _counted(tube, cells, (marker,))


def _count(tube: GatedTube, lineage: Lineage) -> _Count:
    """The lineage's share, drawn so that it depends least on the tube's other markers."""
    cells = tube.masks[lineage]
    channels = gating_channels(tube.backgrounds).get(lineage, ())
    if (blasts := tube.masks.get("blasts")) is not None:
        if lineage == "lymphocytes":
            cells = cells | blasts
        elif lineage == "B":
            cells = cells | (blasts & tube.positive(channels[0]))
    # Only a tube with their marker can tell large lymphocytes from monocytes.
    if (region := tube.monocyte_region) is not None:
        if lineage == "monocytes":
            cells = region
        elif lineage == "lymphocytes":
            cells = cells & ~region
    return _counted(tube, cells, channels)


def _counted(tube: GatedTube, cells: Mask, channels: tuple[str, ...]) -> _Count:
    cleaned_by = [m for m in ("CD45", "SSC", "FSC") if m in tube.values]
    if (tube.summary.dead or 0) > parameters.FEW_DEAD:
        cleaned_by.append("viability")
    return _Count(int(np.count_nonzero(cells)) / len(tube), len(tube), (*channels, *cleaned_by))


def _differ(one: _Count, other: _Count) -> bool:
    """In the arcsine of a share's root, counting error is the same for every share."""
    alike = one.gated_by == other.gated_by
    gating = parameters.GATING_ERROR if alike else parameters.UNLIKE_GATING_ERROR
    error = sqrt(0.25 / one.cells + 0.25 / other.cells + gating**2)
    difference = abs(asin(sqrt(one.share)) - asin(sqrt(other.share)))
    return difference > parameters.DISAGREEMENT_ERRORS * error
