"""Draws a U-matrix as a landscape: alike samples share a valley, and ridges part unlike ones."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from hemastream.arrays import Floats, Integers
from hemastream.validation.charts import chart, colour, legend, marker, panels
from hemastream.validation.swarm.pswarm import Projection

# Paler than an atlas's tints, so that the samples stand out.
_TERRAIN = LinearSegmentedColormap.from_list(
    "terrain", ["#b7d5ea", "#cfe5c3", "#ece6b3", "#d2b48c", "#a68868", "#8c7b6e", "#ffffff"]
)


@chart
def topographic_map(
    heights: Floats, projection: Projection, groups: Integers, names: Sequence[str]
) -> Figure:
    """`groups` gives each sample's position in `names`."""
    rows, columns = heights.shape
    # A torus can be cut open anywhere. Along its highest ridges, the fewest valleys are split.
    cut = np.array([heights.mean(axis=0).argmax(), heights.mean(axis=1).argmax()])
    land = np.pad(np.roll(heights, -cut, (1, 0)), 2, mode="wrap")
    x, y = ((projection.points / projection.size * [columns, rows] - cut) % [columns, rows]).T + 1.5

    figure, [axes] = panels(1, height=7.4)
    levels = np.linspace(0, 1, 13)
    filled = axes.contourf(land, levels, cmap=_TERRAIN)
    axes.contour(land, levels, colors="black", linewidths=0.25, alpha=0.35)
    area = float(np.clip(24_000 / len(x), 14, 80))
    dots = {
        name: axes.scatter(
            x[groups == group],
            y[groups == group],
            area,
            colour(group),
            marker=marker(group),
            edgecolors="black",
            linewidths=0.35,
            clip_on=False,
            zorder=3,
        )
        for group, name in enumerate(names)
    }
    axes.set(aspect="equal", xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    bar = figure.colorbar(filled, shrink=0.5, label="Difference between neighbours")
    bar.set_ticks([0, 1], labels=["alike", "unlike"])
    legend(figure, dots)
    return figure
