"""Puts staining into words, against the tube's own negative and positive cells.

Values are in decades. The limits are the customary ones of reading by eye, where half a decade is
a clear shift.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from hemastream.arrays import Floats, Mask
from hemastream.flow.overview.gated import GatedTube
from hemastream_schemas.overview import Expression, Intensity, Restriction

_LEAST_SHIFT = 0.33
_SHIFT_SPREADS, _EDGE_SPREADS = 1.5, 2.5
"""A whole population shows a shift that would not make a single cell positive."""
_OF_CONTROL = 0.28
"""Lineages differ in background, so a stain must reach this far towards the positive cells."""
_CONTROL_SPREADS = 4.0
_PARTIAL_FROM = 0.3
_DIM_BY, _BRIGHT_BY, _BRIGHT_BY_ASSUMED = 0.38, 0.35, 0.55
_USUAL_HEIGHT = 1.35
_USUAL_HEIGHTS = {"CD20": 1.7, "CD11c": 1.45, "CD38": 1.45, "HLA-DR": 1.7}
"""Above the negative cells. They are assumed where no normal cell shows the usual level."""
_CD45_NEGATIVE_BY = 1.6


class Reference(NamedTuple):
    """What one marker is read against."""

    negative: float
    shifted: float
    """A population whose median is above this is stained."""
    edge: float
    """A cell above this is positive."""
    usual: float
    """The level that is neither dim nor bright."""
    bright: float

    def with_usual(self, level: float) -> "Reference":
        """With the level that normal cells in the tube show, in place of an assumed one."""
        return self._replace(usual=level, bright=level + _BRIGHT_BY)


def reference_for(
    marker: str,
    negative: float,
    spread: float,
    control: float | None = None,
    usual: float | None = None,
) -> Reference:
    """`control` is the level of normal cells that carry the marker, if the tube has some."""
    if marker == "CD45" and control is not None:  # a tube may hold no cell without it
        edge = control - _CD45_NEGATIVE_BY
        return Reference(min(negative, edge), edge, edge, control, control + _BRIGHT_BY)
    least = max(_LEAST_SHIFT, _OF_CONTROL * (control - negative) if control is not None else 0)
    if control is not None and control > negative + 1:  # poor compensation widens the negative peak
        spread = min(spread, (control - negative) / _CONTROL_SPREADS)
    assumed = negative + _USUAL_HEIGHTS.get(marker, _USUAL_HEIGHT)
    reference = Reference(
        negative,
        shifted=negative + max(least, _SHIFT_SPREADS * spread),
        edge=negative + max(least, _EDGE_SPREADS * spread),
        usual=assumed,
        bright=assumed + _BRIGHT_BY_ASSUMED,
    )
    return reference if usual is None else reference.with_usual(usual)


def read_expression(marker: str, tube: str, values: Floats, reference: Reference) -> Expression:
    positive = np.count_nonzero(values > reference.edge) / len(values)
    level = middle(values)
    intensity: Intensity
    if level <= reference.shifted:
        intensity = "partial" if positive >= _PARTIAL_FROM else "negative"
    elif level < reference.usual - _DIM_BY:
        intensity = "dim"
    else:
        intensity = "bright" if level > reference.bright else "positive"
    return Expression(marker=marker, tube=tube, intensity=intensity, positive=round(positive, 3))


def read_against_backgrounds(
    tube: GatedTube, cells: Mask, channels: Mapping[str, str], lymphocyte_cd45: float | None
) -> Iterator[Expression]:
    """For cells that have no normal kin in the tube. `channels` are by marker."""
    rows = np.flatnonzero(cells)
    rows = rows[:: len(rows) // 500 + 1]
    for marker, channel in channels.items():
        values, background = tube.values[channel], tube.backgrounds[channel]
        control = lymphocyte_cd45 if marker == "CD45" else None
        reference = reference_for(marker, background.level, background.spread, control)
        yield read_expression(marker, tube.name, values.take(rows), reference)


def restriction_of(kappas: float, lambdas: float) -> Restriction:
    """From the shares of cells with each chain.

    The usual limits are a ratio above 3 or below 0.3, or a quarter of cells with neither chain.
    """
    if kappas + lambdas >= 0.3 and not 0.3 * lambdas <= kappas <= 3 * lambdas:
        return "kappa" if kappas > lambdas else "lambda"
    return "absent" if kappas + lambdas < 0.75 else "polytypic"


def middle(values: Floats) -> float:
    """The median of a few hundred of the values, which is close enough and much quicker."""
    ordered = np.sort(values[:: len(values) // 256 + 1])
    return float(ordered[len(ordered) // 2])
