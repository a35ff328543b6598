"""Plots of a whole tube, with a drawn gate's cells in colour."""

from dataclasses import replace

import numpy as np

from hemastream.flow.gates import GateableTube
from hemastream.flow.gates.geometry import cropped
from hemastream.flow.report.page.overview_plots import LINEAGE_COLOURS, Plot, axis_of, caption_of
from hemastream.flow.report.page.plots import draw_axes
from hemastream.flow.report.page.raster import Layer
from hemastream_schemas.gates import Gate
from hemastream_schemas.overview import Lineage

DRAWN_COLOUR = "#f01fae"
"""Unlike that of any lineage, or of the overview's first findings."""


def gate_plot(
    tube: GateableTube,
    x: str,
    y: str,
    within: Lineage | None = None,
    gate: Gate | None = None,
    outlined: bool = True,
) -> str:
    """As SVG. The gate's cells are shown even where they are not of the plot's lineage."""
    tube.check_axes(x, y)
    shown, masks = tube.cells_of(within), tube.gated.masks
    layers = [
        Layer(masks[lineage], colour, stands_out=False, shaded=True)
        for lineage, colour in LINEAGE_COLOURS.items()
        if lineage in masks
    ]
    if gate:
        layers.append(Layer(tube.cells_in(gate), DRAWN_COLOUR, shaded=True))
        shown = shown | layers[-1].mask
    rows = shown.nonzero()[0]
    return draw_axes(
        axis_of(tube.gated, x, rows, tube.spans[x]),
        axis_of(tube.gated, y, rows, tube.spans[y]),
        [replace(layer, mask=layer.mask.take(rows)) for layer in layers],
        tube.gated.name,
        within,
        _outlines(tube, x, y, gate) if gate and outlined else (),
    )


def plots_of_gate(tube: GateableTube, gate: Gate) -> list[Plot]:
    """One for each polygon."""
    caption = caption_of(tube.gated, gate.within)
    return [
        Plot(caption, gate_plot(tube, each.x, each.y, gate.within, gate)) for each in gate.polygons
    ]


def _outlines(tube: GateableTube, x: str, y: str, gate: Gate) -> list[list[tuple[float, float]]]:
    low, high = np.transpose([tube.spans[x], tube.spans[y]])
    return [
        cropped((256 * (np.array(polygon.vertices) - low) / (high - low)).tolist(), 256)
        for polygon in gate.polygons
        if (polygon.x, polygon.y) == (x, y)
    ]
