"""Draws the tables of `performance`."""

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from hemastream.labs.classifiers.subtypes import SUBTYPES
from hemastream.validation.charts import (
    GREY,
    chart,
    colour,
    draw_confusion,
    legend,
    marker,
    panels,
    short,
)

MOST_CURVES = 8
_AXES = {
    "ROC": ("1 − specificity", "Sensitivity"),
    "calibration": ("Predicted probability", "Observed share"),
}


@chart
def curves_chart(curves: pd.DataFrame) -> Figure:
    """ROC curves above calibration curves, with a column for each subtype."""
    groups = list(dict.fromkeys(curves["group"]))[:MOST_CURVES]
    figure, grid = panels(6, height=2.9, columns=3)
    cells = {
        (curve, subtype): grid[3 * row + column]
        for row, curve in enumerate(_AXES)
        for column, subtype in enumerate(SUBTYPES)
    }
    lines: dict[str, Artist] = {}
    for (curve, subtype), axes in cells.items():
        drawn = curves[(curves["curve"] == curve) & (curves["subtype"] == subtype)]
        axes.set(title=f"{subtype}: {curve}", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        axes.set(xlabel=_AXES[curve][0], ylabel=_AXES[curve][1])
        if drawn.empty:
            axes.text(0.5, 0.5, "too few patients", ha="center", color=GREY)
            continue
        axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
        for index, group in enumerate(groups):
            points = drawn[drawn["group"] == group]
            symbol = "" if curve == "ROC" else marker(index)
            [lines[group]] = axes.plot(
                points["x"], points["y"], color=colour(index), marker=symbol, ms=4, lw=1.3
            )
            if len(groups) == 1 and curve == "calibration":
                axes.vlines(points["x"], points["y_low"], points["y_high"], colour(0), lw=0.8)
    legend(figure, lines)
    return figure


@chart
def auroc_chart(measures: pd.DataFrame) -> Figure:
    """A line for each group, with its interval."""
    first = measures[measures["subtype"] == SUBTYPES[0]]
    labels = [f"{short(str(row.grouping))}: {short(str(row.group))}" for row in first.itertuples()]
    lines = range(len(labels))
    figure, grid = panels(3, height=1 + 0.23 * len(labels), sharey=True)
    left = min(0.5, measures[["auroc", "auroc_low"]].min().min() - 0.02)
    for index, (subtype, axes) in enumerate(zip(SUBTYPES, grid, strict=True)):
        rows = measures[measures["subtype"] == subtype]
        axes.hlines(lines, rows["auroc_low"], rows["auroc_high"], colour(index))
        axes.plot(rows["auroc"], lines, "o", color=colour(index), markersize=4.5)
        for line in rows["auroc"].isna().to_numpy().nonzero()[0].tolist():
            axes.text(left + 0.01, line, "too few patients", va="center", color=GREY, size=8)
        axes.set(title=subtype, xlabel="AUROC", xlim=(left, 1.01))
        axes.grid(axis="x")
        axes.tick_params(axis="y", length=0)
    grid[0].set_yticks(lines, labels)
    grid[0].set_ylim(len(labels) - 0.4, -0.6)
    return figure


@chart
def confusions_chart(confusions: pd.DataFrame) -> Figure:
    matrices = confusions.groupby("group", sort=False)
    figure, grid = panels(len(matrices), height=2.7)
    for axes, (group, rows) in zip(grid, matrices, strict=True):
        draw_confusion(axes, rows.iloc[:, -len(SUBTYPES) :].to_numpy(), SUBTYPES)
        axes.set_title(str(group))
    return figure
