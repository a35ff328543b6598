"""Reads staining as a cytometrist does: against the negative cells of the same tube."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hemastream.arrays import Floats, Mask
from hemastream.flow.preparation.levels import PreparedTube
from hemastream_schemas.overview import Expression, Intensity, Restriction
from hemastream_schemas.reports import LightChains

FEWEST_EVENTS = 20

_LEVELS = np.arange(256)
_SMOOTHING = np.exp(-0.5 * ((_LEVELS[:, None] - _LEVELS) / 4) ** 2)
_MOST_EVENTS = 10_000
_SIMILAR_SCATTER = 25
_NARROWEST_PEAK = 10
_HIGHEST_THRESHOLD = 130
_CD45_DIM_BY, _CD45_IMMATURE_BY, _CD45_NEGATIVE_BY = 40, 60, 120
"""Levels below the tube's lymphocytes, since a tube may hold no cell without CD45."""
_DIM_BELOW, _BRIGHT_ABOVE = 0.34, 0.76
"""Shares of the scale between the threshold of positivity and its top."""
_PARTIAL_FROM, _POSITIVE_FROM = 0.3, 0.6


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

    def above_negative(self, marker: str) -> Floats:
        """Each cell's staining, from 0 at the threshold of positivity to 1 at the scale's top."""
        row = self.tube.markers.index(marker)
        others = self._others[row]
        if marker == "CD45":
            threshold = float(_lymphocyte_level(others)) - _CD45_NEGATIVE_BY
            span = (_CD45_NEGATIVE_BY - _CD45_DIM_BY) / _DIM_BELOW
        else:
            threshold = float(_threshold(others))
            span = 255 - threshold
        staining: Floats = (self._cells[row] - threshold) / span
        return staining

    def expression(self, marker: str) -> Expression:
        staining = self.above_negative(marker)
        positive = float(np.mean(staining > 0))
        intensity = _intensity(positive, float(np.median(staining)))
        return Expression(
            marker=marker, tube=self.name, intensity=intensity, positive=round(positive, 3)
        )

    def light_chains(self) -> LightChains | None:
        markers = channel_with(self.tube, "Kappa"), channel_with(self.tube, "Lambda")
        if not markers[0] or not markers[1] or markers[0] == markers[1]:
            return None
        kappa, lambda_ = self.above_negative(markers[0]), self.above_negative(markers[1])
        kappas = float(np.mean((kappa > 0) & (kappa >= lambda_)))
        lambdas = float(np.mean((lambda_ > 0) & (lambda_ > kappa)))
        return LightChains(
            tube=self.name,
            events=self.events,
            kappa_share=round(kappas, 4),
            lambda_share=round(lambdas, 4),
            ratio=round(kappas / lambdas, 3) if lambdas else None,
            restriction=_restriction(kappas, lambdas),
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
        mask &= tube["CD45"] > _lymphocyte_level(tube["CD45"]) - _CD45_IMMATURE_BY
    return Staining(name, tube, mask)


def _clearly_positive(tube: PreparedTube, marker: str) -> Mask:
    threshold = _threshold(tube[marker])
    return tube[marker] > threshold + (255 - threshold) // 5


def _lymphocyte_level(cd45: NDArray[np.uint8]) -> int:
    return int(np.searchsorted(np.bincount(cd45).cumsum(), 0.95 * len(cd45)))


def _thinned(tube: PreparedTube, mask: Mask) -> NDArray[np.uint8]:
    columns = np.flatnonzero(mask)
    return tube.levels.take(columns[:: len(columns) // _MOST_EVENTS + 1], axis=1)


def _threshold(levels: NDArray[np.uint8]) -> int:
    """The upper edge of the dimmest peak, judged by its narrower flank."""
    counts = np.bincount(levels, minlength=256)
    counts[0] = counts[1]  # what lies off the scale piles up here, and is no peak
    density = _SMOOTHING @ counts
    substantial = (density >= 0.06 * density.max()) & (density.cumsum() >= 0.04 * density.sum())
    falling = np.append(density[:-1] >= density[1:], True)
    peak = int(np.argmax(falling & substantial))
    low = np.flatnonzero(density < density[peak] / 2)
    half_width = max(np.abs(low - peak).min(initial=255), _NARROWEST_PEAK)
    # Where every cell has the antigen, the dimmest peak is not a negative one.
    return min(peak + int(2.2 * half_width), _HIGHEST_THRESHOLD)


def _intensity(positive: float, median: float) -> Intensity:
    if positive < _POSITIVE_FROM:
        return "negative" if positive < _PARTIAL_FROM else "partial"
    return "dim" if median < _DIM_BELOW else "bright" if median > _BRIGHT_ABOVE else "positive"


def _restriction(kappas: float, lambdas: float) -> Restriction:
    """The usual limits: a ratio above 3 or below 0.3, or a quarter of cells with neither chain."""
    if kappas + lambdas >= 0.3 and not 0.3 * lambdas <= kappas <= 3 * lambdas:
        return "kappa" if kappas > lambdas else "lambda"
    return "absent" if kappas + lambdas < 0.75 else "polytypic"
