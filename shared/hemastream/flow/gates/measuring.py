"""Counts and describes the cells in a gate."""

import numpy as np

from hemastream.arrays import Floats, Mask
from hemastream.errors import InputError
from hemastream.flow.gates.geometry import inside
from hemastream.flow.gates.reading import Reader
from hemastream.flow.overview.gating import gate_tube
from hemastream.flow.overview.spans import span_of
from hemastream.flow.preparation.panel import ScaleMode
from hemastream.flow.tube import Tube
from hemastream_schemas.gates import DrawnGate, Gate, Polygon
from hemastream_schemas.overview import Lineage

MOST_EVENTS = 2_000_000
"""A larger tube is sampled evenly, to bound the memory that it takes."""
_OFF_SCALE = 0.0001
"""Less than in the overview's plots, since a gate is often drawn for a rare population."""


class GateableTube:
    """All of a tube's leucocytes, cleaned and scaled as the overview does with its sample."""

    def __init__(self, name: str, tube: Tube, scale: ScaleMode = "auto") -> None:
        self.gated = gate_tube(name, tube, scale, MOST_EVENTS)
        if not len(self.gated):
            raise InputError(f"Tube {name} has too few cells to draw a gate on.")
        self.spans = {name: span_of(self.gated, name, _OFF_SCALE) for name in self.gated.values}
        """The axis of each channel."""
        self._reader = Reader(self.gated)

    def measure(self, gate: Gate) -> DrawnGate:
        cells = self.cells_in(gate)
        events = int(np.count_nonzero(cells))
        chains = self._reader.light_chains(cells)
        return DrawnGate(
            **{field: getattr(gate, field) for field in Gate.model_fields},
            tube=self.gated.name,
            as_stored=self.gated.summary.as_stored,
            events=events,
            leucocytes=len(self.gated),
            share=events / len(self.gated),
            lineages=self._reader.lineages(cells),
            phenotype=self._reader.phenotype(cells, chains),
            light_chains=chains,
        )

    def cells_in(self, gate: Gate) -> Mask:
        cells = self.cells_of(gate.within).copy()
        for polygon in gate.polygons:
            self._check(polygon)
            x, y = (self._as_plotted(channel, cells) for channel in (polygon.x, polygon.y))
            cells[cells] = inside(polygon.vertices, x, y)
        return cells

    def cells_of(self, lineage: Lineage | None) -> Mask:
        if lineage is None:
            return np.ones(len(self.gated), bool)
        if lineage not in self.gated.summary.lineages:
            raise InputError(f"Tube {self.gated.name} cannot show the lineage {lineage}.")
        return self.gated.masks[lineage]

    def check_axes(self, x: str, y: str) -> None:
        if x == y or x not in self.spans or y not in self.spans:
            channels = ", ".join(self.spans)
            raise InputError(f"Choose two of the channels of tube {self.gated.name}: {channels}.")

    def _check(self, polygon: Polygon) -> None:
        """A polygon in other units would hold no cell, and so look like a negative result."""
        self.check_axes(polygon.x, polygon.y)
        for channel, along in zip(
            (polygon.x, polygon.y), np.transpose(polygon.vertices), strict=True
        ):
            low, high = self.spans[channel]
            if along.max() <= low or along.min() >= high:
                raise InputError(
                    f"The gate lies off the {channel} axis, from {low:.2f} to {high:.2f}."
                )

    def _as_plotted(self, channel: str, cells: Mask) -> Floats:
        """Cells beyond an axis are drawn in its last pixel, so that is where a gate finds them."""
        low, high = self.spans[channel]
        half_a_pixel = (high - low) / 512
        return self.gated.values[channel][cells].clip(low + half_a_pixel, high - half_a_pixel)
