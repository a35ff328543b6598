"""The plots that a cytometrist looks at first, as far as the panel allows them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from hemastream.arrays import Integers
from hemastream.flow.overview import ScreenedCase
from hemastream.flow.overview.gated import Finding, GatedTube
from hemastream.flow.overview.spans import Span, span_of
from hemastream.flow.report.page.plots import Axis, draw_axes
from hemastream.flow.report.page.raster import Layer
from hemastream.flow.scoring.cross_check import CELLS_OF, lineage_name
from hemastream_schemas.overview import Lineage

LINEAGE_COLOURS: dict[Lineage, str] = {
    "granulocytes": "#b3b9c2",
    "monocytes": "#86b98f",
    "lymphocytes": "#8f9bb8",
    "T": "#6aa5dc",
    "NK": "#3fb3b0",
    "B": "#2b3a67",
    "blasts": "#9a8347",
}
"""Quiet, so that the findings stand out. Later ones lie on top."""
_FINDING_COLOURS = ("#e0201b", "#e07800", "#c21fb4", "#6d28d9")

_STANDARD: tuple[tuple[Lineage | None, tuple[tuple[str, str], ...]], ...] = (
    (None, (("CD45", "SSC"),)),
    (None, (("FSC", "SSC"),)),
    ("lymphocytes", (("CD19", "CD3"), ("CD20", "CD3"), ("CD19", "SSC"), ("CD3", "SSC"))),
    ("B", (("Kappa", "Lambda"),)),
    ("T", (("CD4", "CD8"),)),
    (None, (("CD34", "CD117"), ("CD34", "SSC"), ("CD117", "SSC"))),
    ("lymphocytes", (("CD19", "CD5"),)),
    ("B", (("CD20", "CD10"), ("CD19", "CD10"), ("CD20", "CD38"))),
    ("lymphocytes", (("CD3", "CD7"), ("CD3", "CD5"))),
    ("lymphocytes", (("CD3", "CD56"),)),
    (None, (("CD14", "CD64"), ("CD33", "CD13"))),
)
"""The cells of each plot, and its axes in order of preference."""
_MOST_PLOTS = 8
_ANCHORS = {"B": ("CD19", "CD20"), "T": ("CD3",), "blasts": ("CD45",)}


@dataclass(frozen=True)
class Plot:
    caption: str
    svg: str


def finding_colour(position: int) -> str:
    return _FINDING_COLOURS[position % len(_FINDING_COLOURS)]


def standard_plots(case: ScreenedCase) -> list[Plot]:
    """Each from the tube that shows the largest finding, if that one has the markers."""
    best = [finding.population.tube for finding in case.findings]
    shown = {name for finding in case.findings for name in finding.cells}
    tubes = [tube for tube in case.tubes.values() if len(tube)]
    tubes.sort(key=lambda tube: (tube.name not in best[:1], tube.name not in shown))
    return [_plot(case, *each) for each in standard_axes(tubes)]


def standard_axes(tubes: Sequence[GatedTube]) -> list[tuple[GatedTube, Lineage | None, str, str]]:
    """Each plot's cells and channels, from the first of the tubes that has them."""
    chosen = (next(_possible(tubes, parent, axes), None) for parent, axes in _STANDARD)
    return list(islice(filter(None, chosen), _MOST_PLOTS))


def finding_plots(case: ScreenedCase, finding: Finding) -> list[Plot]:
    """Two plots of the markers that set it apart, each against the marker of its lineage."""
    population, cells = finding.population, CELLS_OF[finding.population.kind]
    tube = case.tubes[population.tube]
    stained = [each.marker for each in population.phenotype if each.intensity != "negative"]
    markers = [*_ANCHORS[cells], *population.aberrant, *stained, "SSC"]
    markers = [m for m in markers if m not in _ANCHORS[cells][1:] or not _channel(tube, markers[0])]
    channels = list(dict.fromkeys(filter(None, (_channel(tube, marker) for marker in markers))))
    parent: Lineage | None = "lymphocytes" if "lymphocytes" in tube.masks else None
    parent = None if cells == "blasts" else parent
    return [_plot(case, tube, parent, channels[0], other) for other in channels[1:3]]


def _possible(
    tubes: Sequence[GatedTube], parent: Lineage | None, axes: Sequence[tuple[str, str]]
) -> Iterator[tuple[GatedTube, Lineage | None, str, str]]:
    for across, up in axes:
        for tube in tubes:
            x, y = _channel(tube, across), _channel(tube, up)
            if x and y and x != y and (parent is None or parent in tube.masks):
                yield tube, parent, x, y


def _channel(tube: GatedTube, marker: str) -> str | None:
    return marker if marker in tube.values else tube.channel(marker)


def _plot(case: ScreenedCase, tube: GatedTube, parent: Lineage | None, x: str, y: str) -> Plot:
    shown = tube.masks[parent] if parent else np.ones(len(tube), bool)
    layers = [
        (tube.masks[k], colour, False) for k, colour in LINEAGE_COLOURS.items() if k in tube.masks
    ]
    for position, finding in enumerate(case.findings):
        if (cells := finding.cells.get(tube.name)) is not None:
            layers.append((cells, finding_colour(position), True))
            # Abnormal cells often lie outside the gate of their normal kin.
            kin = CELLS_OF[finding.population.kind]
            if parent == kin or (parent == "lymphocytes" and kin != "blasts"):
                shown = shown | cells
    rows = shown.nonzero()[0]
    svg = draw_axes(
        axis_of(tube, x, rows, span_of(tube, x)),
        axis_of(tube, y, rows, span_of(tube, y)),
        [Layer(cells.take(rows), colour, stands_out=bold) for cells, colour, bold in layers],
        tube.name,
        parent,
    )
    return Plot(caption_of(tube, parent), svg)


def caption_of(tube: GatedTube, parent: Lineage | None) -> str:
    return f"Tube {tube.name}, {lineage_name(parent) if parent else 'leucocytes'}"


def axis_of(tube: GatedTube, channel: str, rows: Integers, span: Span) -> Axis:
    per_level = (span.high - span.low) / 256
    levels = (
        ((tube.values[channel].take(rows) - span.low) / per_level).clip(0, 255).astype(np.uint8)
    )
    step = math.ceil((span.high - span.low) / 6.5)
    marks = range(math.ceil(span.low), math.floor(span.high) + 1, step)
    return Axis(channel, levels, [(round((m - span.low) / per_level, 1), f"{m:g}") for m in marks])
