"""Dot plots: a raster of the events, with a pixel for each level, inside SVG axes."""

import math
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from hemastream.arrays import Levels
from hemastream.errors import InputError
from hemastream.flow.preparation.levels import PreparedCase, PreparedTube
from hemastream.flow.preparation.panel import Panel, PanelTube, Scale
from hemastream.flow.report.findings import shown_populations
from hemastream.flow.report.page.raster import Layer, raster
from hemastream.presentation.templates import templates_of
from hemastream_schemas.diagnoses import Condition, Diagnosis

COLOURS = ("#d1352b", "#0f6fc6", "#1a8a4a", "#9a45c4")
"""Of the populations, in their order in the report."""
GATE_COLOUR = "#3d4a5c"

_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_TICK_SPACING = 30

TEMPLATES = templates_of(__package__)


@dataclass(frozen=True)
class Axis:
    marker: str
    levels: Levels
    """Each event's place on it, from 0 to 255."""
    ticks: Sequence[tuple[float, str]]


def dot_plot(
    panel: Panel, prepared: PreparedCase, diagnosis: Diagnosis | None, tube: str, x: str, y: str
) -> str:
    """Any two markers of a tube, with the report's populations in their colours, as SVG."""
    if tube not in prepared.tubes:
        raise InputError(f"The case has no tube {tube}, only {', '.join(prepared.tubes)}.")
    markers = prepared.tubes[tube].markers
    if x not in markers or y not in markers:
        raise InputError(f"Choose two of the markers of tube {tube}: {', '.join(markers)}.")
    layers = [
        Layer(prepared.mask(population), colour)
        for population, colour in zip(shown_populations(diagnosis), COLOURS, strict=False)
        if population.tube == tube
    ]
    return draw(panel.tube(tube), prepared.tubes[tube], x, y, layers[::-1])


def draw(scales: PanelTube, tube: PreparedTube, x: str, y: str, layers: Sequence[Layer]) -> str:
    """On the panel's scales, which are labelled in the instrument's values."""
    across, up = (Axis(m, tube[m], _ticks(scales.scales[scales.markers.index(m)])) for m in (x, y))
    return draw_axes(across, up, layers, scales.name)


def draw_axes(
    x: Axis,
    y: Axis,
    layers: Sequence[Layer],
    tube: str,
    within: str | None = None,
    polygons: Sequence[Sequence[tuple[float, float]]] = (),
) -> str:
    """Later layers lie on top. `within` is the lineage shown, and vertices are levels."""
    outlines = [
        (layer.colour, _extent(layer.outline, x.marker), _extent(layer.outline, y.marker))
        for layer in layers
        if any(condition.marker in (x.marker, y.marker) for condition in layer.outline)
    ]
    return TEMPLATES.get_template("plot.svg").render(
        x=x.marker.replace("+", "/"),
        y=y.marker.replace("+", "/"),
        tube=tube,
        within=within,
        channels=(x.marker, y.marker),
        polygons=polygons,
        x_ticks=x.ticks,
        y_ticks=y.ticks,
        outlines=outlines,
        raster=b64encode(raster(x.levels, y.levels, layers)).decode(),
    )


def _extent(conditions: Sequence[Condition], marker: str) -> tuple[int, int]:
    own = [condition for condition in conditions if condition.marker == marker]
    return max((c.low for c in own), default=0), min((c.high for c in own), default=255) + 1


@lru_cache(maxsize=1024)
def _ticks(scale: Scale) -> tuple[tuple[float, str], ...]:
    """The level and label of each tick of an axis."""
    if scale.cofactor:
        powers = [(10.0**n, f"10{str(n).translate(_SUPERSCRIPTS)}") for n in range(1, 10)]
        marks = [(0.0, "0"), *powers]
    else:
        span = scale.high - scale.low
        magnitude = 10 ** math.floor(math.log10(span / 5))
        step = next(m * magnitude for m in (1, 2, 5, 10) if span / (m * magnitude) <= 5)
        values = [step * (math.ceil(scale.low / step) + n) for n in range(6)]
        marks = [(v, f"{v / 1000:g}k" if abs(v) >= 1000 else f"{v:g}") for v in values]
    placed: list[tuple[float, str]] = []
    for value, label in marks:
        level = float(scale.level(value))
        if 0 <= level <= 256 and (not placed or level - placed[-1][0] >= _TICK_SPACING):
            placed.append((round(level, 1), label))
    return tuple(placed)
