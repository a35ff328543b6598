"""Draws the tables of `scoring`."""

from collections.abc import Sequence
from textwrap import fill

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from hemastream.validation.charts import GREY, chart, colour, draw_confusion, marker, panels
from hemastream.validation.density import draw_mirrored

_TITLES = {
    "accuracy": "Accuracy at {}",
    "mcc": "MCC at {}",
    "false_positive_rate": "False positive rate",
    "false_negative_rate": "False negative rate",
}


@chart
def densities_chart(
    rounds: pd.DataFrame, groups: Sequence[str], shown: Sequence[tuple[str, str]]
) -> Figure:
    """A panel for each level and measure, with a mirrored density for each group."""
    figure, grid = panels(len(shown), height=3.1, columns=2)
    for axes, (level, measure) in zip(grid, shown, strict=True):
        own = rounds[rounds["level"] == level]
        samples = [own[measure][own["group"] == group].to_numpy(float) for group in groups]
        draw_mirrored(axes, samples, [colour(index) for index in range(len(groups))])
        axes.set_xticks(range(len(groups)), [fill(group, 12) for group in groups])
        axes.set_title(_TITLES[measure].format(level))
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, -1.03 if measure == "mcc" else -0.03 * high), min(high, 1.03))
        axes.grid(axis="y")
    return figure


@chart
def contingency_chart(table: pd.DataFrame) -> Figure:
    classes = list(dict.fromkeys(table["diagnosis"]))
    groups, side = table.groupby("group", sort=False), max(2.6, 1.4 + 0.45 * len(classes))
    columns = min(len(groups), 4 if len(classes) <= 2 else 2 if len(classes) <= 9 else 1)
    figure, grid = panels(len(groups), side - 0.2, columns, width=max(10, side))
    for axes, (group, rows) in zip(grid, groups, strict=True):
        counts = rows["calls"].to_numpy().reshape(len(classes), -1)
        draw_confusion(axes, counts, classes)
        axes.set_title(f"{group}: {counts.sum():,} calls")
    return figure


@chart
def learning_chart(curve: pd.DataFrame) -> Figure:
    figure, [left, right] = panels(2, height=3.6, sharex=True)
    for index, (level, rows) in enumerate(curve.groupby("level")):
        sizes, ink = rows["training_cases"], colour(index)
        left.fill_between(sizes, rows["mcc_low"], rows["mcc_high"], color=ink, alpha=0.12, lw=0)
        left.plot(sizes, rows["mcc"], marker=marker(index), color=ink, label=level)
    right.plot(sizes, rows["share_confident"], "o-", color=GREY, label="called confidently")
    right.plot(sizes, rows["false_negative_rate"], "kv--", label="abnormal, called normal")
    left.set(ylabel="MCC", xscale="log")
    right.set(ylabel="Share of cases", ylim=(-0.02, 1.02))
    for axes in (left, right):
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xlabel("Training cases")
        axes.grid()
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return figure
