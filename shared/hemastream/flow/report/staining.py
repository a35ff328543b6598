"""Reads staining as a cytometrist does: against the negative cells of the same tube."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hemastream.arrays import Floats, Mask
from hemastream.flow.overview.phenotypes import (
    Reference,
    read_expression,
    reference_for,
    restriction_of,
)
from hemastream.flow.preparation.levels import PreparedTube
from hemastream_schemas.drafts import LightChains
from hemastream_schemas.overview import Expression

FEWEST_EVENTS = 20

_SMOOTHING = np.exp(-0.5 * (np.arange(-32, 33) / 4) ** 2)
_MOST_EVENTS = 10_000
_SIMILAR_SCATTER = 25
_NARROWEST_PEAK = 10
_HIGHEST_NEGATIVE, _HIGHEST_THRESHOLD = 100, 130
"""Where every cell has the antigen, the dimmest peak is not a negative one."""
_LEVELS_PER_DECADE = 72
"""A panel's scale spans three to four decades."""
_HALF_WIDTH_IN_SPREADS = 1.177
_WITH_CONTROL = ("CD3", "CD5", "CD45")
"""The brightest of the other cells are T cells, which show what a real stain looks like."""
_CD45_IMMATURE_BY = 60
"""Levels below the tube's lymphocytes."""


@dataclass(frozen=True)
class Staining:
    """Some events of a tube, beside the other events of like side scatter."""

    name: str
    tube: PreparedTube
    mask: Mask

    @cached_property
    def events(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def _cells(self) -> NDArray[np.uint8]:
        return _thinned(self.tube, self.mask)

    @cached_property
    def _others(self) -> NDArray[np.uint8]:
        others = ~self.mask
        if "SSC" in self.tube.markers and self.events:
            typical = int(np.median(self._cells[self.tube.markers.index("SSC")]))
            # Granular cells glow more, so they are no control for lymphocytes.
            similar = others & (self.tube["SSC"] <= min(typical + _SIMILAR_SCATTER, 255))
            others = similar if np.count_nonzero(similar) >= 10 * FEWEST_EVENTS else others
        return _thinned(self.tube, others if others.any() else self.mask)

    def _in_decades(self, marker: str) -> tuple[Floats, Reference]:
        row = self.tube.markers.index(marker)
        others = self._others[row]
        negative, spread = _negative_cells(others)
        control = _brightest(others) / _LEVELS_PER_DECADE if marker in _WITH_CONTROL else None
        reference = reference_for(
            marker, negative / _LEVELS_PER_DECADE, spread / _LEVELS_PER_DECADE, control
        )
        return self._cells[row] / _LEVELS_PER_DECADE, reference

    def _above_negative(self, marker: str) -> Floats:
        values, reference = self._in_decades(marker)
        return values - reference.edge

    def expression(self, marker: str) -> Expression:
        return read_expression(marker, self.name, *self._in_decades(marker))

    def light_chains(self) -> LightChains | None:
        markers = channel_with(self.tube, "Kappa"), channel_with(self.tube, "Lambda")
        if not markers[0] or not markers[1] or markers[0] == markers[1]:
            return None
        kappa, lambda_ = self._above_negative(markers[0]), self._above_negative(markers[1])
        kappas = float(np.mean((kappa > 0) & (kappa >= lambda_)))
        lambdas = float(np.mean((lambda_ > 0) & (lambda_ > kappa)))
        return LightChains(
            tube=self.name,
            events=self.events,
            kappa_share=round(kappas, 4),
            lambda_share=round(lambdas, 4),
            ratio=round(kappas / lambdas, 3) if lambdas else None,
            restriction=restriction_of(kappas, lambdas),
        )


def channel_with(tube: PreparedTube, antigen: str) -> str | None:
    """The marker that holds an antibody, perhaps beside another, as `CD56+Kappa` does."""
    return next((marker for marker in tube.markers if antigen in marker.split("+")), None)


def b_cells(name: str, tube: PreparedTube) -> Staining | None:
    """Events clearly positive for CD19 that are not granular, immature or T cells."""
    cd19 = channel_with(tube, "CD19")
    if not cd19:
        return None
    mask = _clearly_positive(tube, cd19)
    if "SSC" in tube.markers and mask.any():
        side = tube["SSC"]
        mask &= side <= min(int(np.quantile(side[mask], 0.25)) + 2 * _SIMILAR_SCATTER, 255)
    if "CD3" in tube.markers:
        mask &= ~_clearly_positive(tube, "CD3")
    if "CD45" in tube.markers:  # precursors and plasma cells have no light chain to show
        mask &= tube["CD45"] > _brightest(tube["CD45"]) - _CD45_IMMATURE_BY
    return Staining(name, tube, mask)


def _clearly_positive(tube: PreparedTube, marker: str) -> Mask:
    negative, spread = _negative_cells(tube[marker])
    threshold = min(int(negative + 2.6 * spread), _HIGHEST_THRESHOLD)
    return tube[marker] > threshold + (255 - threshold) // 5


def _brightest(levels: NDArray[np.uint8]) -> int:
    return int(np.searchsorted(np.bincount(levels).cumsum(), 0.95 * len(levels)))


def _thinned(tube: PreparedTube, mask: Mask) -> NDArray[np.uint8]:
    columns = np.flatnonzero(mask)
    return tube.levels.take(columns[:: len(columns) // _MOST_EVENTS + 1], axis=1)


def _negative_cells(levels: NDArray[np.uint8]) -> tuple[float, float]:
    """The level and the spread of the dimmest peak, judged by its narrower flank."""
    counts = np.bincount(levels, minlength=256)
    counts[0] = counts[1]  # what lies off the scale piles up here, and is no peak
    density = np.convolve(counts, _SMOOTHING, "same")
    substantial = (density >= 0.06 * density.max()) & (density.cumsum() >= 0.04 * density.sum())
    falling = np.append(density[:-1] >= density[1:], True)
    peak = int(np.argmax(falling & substantial))
    low = np.flatnonzero(density < density[peak] / 2)
    half_width = max(np.abs(low - peak).min(initial=255), _NARROWEST_PEAK)
    return min(peak, _HIGHEST_NEGATIVE), float(half_width) / _HALF_WIDTH_IN_SPREADS
