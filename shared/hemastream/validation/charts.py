"""The look of every chart, and the pieces that several share."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from io import StringIO
from math import ceil
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hemastream.arrays import Integers
from hemastream.presentation.text import whole_percent

P = ParamSpec("P")

WIDTH = 10.0
GREY = "#6b7280"
# The first eight are Okabe and Ito's, which stay apart for colour-blind readers.
_COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#000000",
    "#f0e442",
    "#7b3294",
    "#999999",
)
_MARKERS = "os^DvPXph"
_LONGEST_LABEL = 28
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e5e7eb",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "svg.fonttype": "none",
    "svg.hashsalt": "hemastream",
}


@dataclass(frozen=True)
class Chart:
    svg: str

    def _repr_svg_(self) -> str:
        return self.svg


def chart(draw: Callable[P, Figure]) -> Callable[P, Chart]:
    """Draw and render in our style, in which a label is never read as a formula."""

    @wraps(draw)
    def render(*arguments: P.args, **options: P.kwargs) -> Chart:
        svg = StringIO()
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            # The reader's browser sets the text, and has the scripts that our font lacks.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = draw(*arguments, **options)
            # Without an engine, saving draws the figure once instead of twice.
            figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
            with matplotlib.rc_context({"figure.constrained_layout.use": False}):
                figure.set_layout_engine(None)
                figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
        return Chart(_NOT_XML.sub(" ", svg.getvalue()))

    return render


def panels(
    count: int, height: float, columns: int | None = None, width: float = WIDTH, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, in rows that are each `height` inches high."""
    columns = columns or count
    rows = ceil(count / columns)
    figure = Figure(figsize=(width, height * rows))
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def short(label: str) -> str:
    label = " ".join(label.split())
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


def legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    labels = [short(label) for label in entries]
    inches_each = 0.75 + 0.08 * max(map(len, labels))
    rows = ceil(len(labels) * inches_each / figure.get_figwidth())
    columns = ceil(len(labels) / rows)
    figure.legend(list(entries.values()), labels, loc="outside lower center", ncols=columns)


def draw_confusion(axes: Axes, counts: Integers, classes: Sequence[str]) -> None:
    """Counts, shaded by their share of the row."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
    for row, column in zip(*counts.nonzero(), strict=True):
        share = shares[row, column]
        text = f"{counts[row, column]:,}\n" + whole_percent(share)
        ink = "white" if share > 0.55 else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink, size=8.5)
    labels, middles = [short(name) for name in classes], np.arange(len(classes)) + 0.5
    slanted = sum(map(len, labels)) > 40
    axes.set_xticks(middles, labels, rotation=30 * slanted, ha="right" if slanted else "center")
    axes.set_yticks(middles, labels)
    axes.set(xlabel="Called", ylabel="Diagnosis", ylim=(len(classes), 0))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
