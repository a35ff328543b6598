"""Each centre's values beside the training cohort's, where an error of units shows."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hemastream.labs.classifiers.subtypes import ADULT_FEATURES
from hemastream.labs.model import QUANTILE_LEVELS
from hemastream.labs.values import INDEX, QUANTITIES
from hemastream.validation.charts import GREY, chart, colour, panels, short
from hemastream.validation.labs.cohort import LabCohort
from hemastream.validation.metrics import FEWEST_IN_CLASS

TRAINING = "training cohort"
_LEVELS = [f"{level:.0%}" for level in QUANTILE_LEVELS]
_SUSPECT_RATIO = 4
_SUSPECT_SHARE = 0.1
_MOST_CENTRES = 20
_SKEWED = {"Lymphocytes_G_L", "Monocytes_G_L"}


def label(feature: str) -> str:
    return f"{QUANTITIES[feature].label}, {QUANTITIES[feature].unit}"


def distributions(cohort: LabCohort, training: Mapping[str, Sequence[float]]) -> pd.DataFrame:
    rows = []
    for feature in ADULT_FEATURES:
        usual = training.get(feature, [np.nan] * len(_LEVELS))
        rows.append((label(feature), TRAINING, *usual, np.nan, np.nan, np.nan, ""))
        for centre, members in cohort.centres.items():
            read = cohort.table.values[members & cohort.diagnosed, INDEX[feature]]
            used = cohort.scores.values[members & cohort.diagnosed, INDEX[feature]]
            if not len(used):
                continue
            known, written = used[~np.isnan(used)], ~np.isnan(read)
            found = np.quantile(known if len(known) else [np.nan], QUANTILE_LEVELS).tolist()
            impossible = float(np.mean(written & np.isnan(used)))
            converted = float(np.mean(np.abs(read - used) > 1e-6))
            remark = _about_changes(impossible, converted)
            remark = remark or _about_median(feature, found, usual, len(known))
            shares = (np.isnan(used).mean(), impossible, converted)
            rows.append((label(feature), centre, *found, *shares, remark))
    shares_named = ["share_missing", "share_impossible", "share_converted"]
    return pd.DataFrame(rows, columns=["value", "centre", *_LEVELS, *shares_named, "remark"])


def _about_changes(impossible: float, converted: float) -> str:
    if impossible > _SUSPECT_SHARE:
        return f"{impossible:.0%} of its values are impossible"
    if converted > _SUSPECT_SHARE:
        return f"{converted:.0%} of its values were in another unit, and were converted"
    return ""


def _about_median(feature: str, found: Sequence[float], usual: Sequence[float], known: int) -> str:
    least, lower, expected, upper, greatest = usual
    median = found[2]
    near = min(lower, expected / _SUSPECT_RATIO) <= median <= max(upper, expected * _SUSPECT_RATIO)
    if feature == "age" or known < FEWEST_IN_CLASS or np.isnan(expected):
        return ""
    if near and least <= median <= greatest:
        return ""
    return f"its median is {median:.4g}, against {expected:.4g} in the training cohort"


def unit_warnings(table: pd.DataFrame) -> Iterator[str]:
    for row in table[table["remark"] != ""].itertuples():
        yield f"Check the unit of {row.value} in {row.centre}: {row.remark}."


@chart
def distributions_chart(table: pd.DataFrame) -> Figure:
    """Boxes from quartile to quartile, with whiskers at 5% and 95%."""
    lines = min(len(table) // len(ADULT_FEATURES), _MOST_CENTRES + 1)
    figure, grid = panels(len(ADULT_FEATURES), 0.75 + 0.2 * lines, columns=4, sharey=True)
    for feature, axes in zip(ADULT_FEATURES, grid, strict=True):
        rows = table[table["value"] == label(feature)][:lines]
        least, lower, median, upper, greatest = rows[_LEVELS].to_numpy().T
        colours = [GREY, *(colour(1) if remark else colour(0) for remark in rows["remark"][1:])]
        axes.hlines(range(lines), least, greatest, colours, linewidth=1)
        axes.hlines(range(lines), lower, upper, colours, linewidth=8)
        axes.plot(median, range(lines), "|", color="black", markersize=11, markeredgewidth=1.5)
        for line in np.flatnonzero(np.isnan(median)).tolist():
            across = axes.get_yaxis_transform()
            axes.text(0.03, line, "no values", transform=across, va="center", color=GREY, size=8)
        axes.set_title(label(feature))
        axes.tick_params(axis="y", length=0)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        if feature in _SKEWED and np.any(greatest > 0):
            axes.set_xscale("symlog", linthresh=0.1, linscale=0.5)
            low, high = np.nanmin(least) / 1.5, np.nanmax(greatest) * 1.5
            ticks = [tick for tick in (0, 0.1, 1, 10, 100, 1000, 10_000) if low <= tick <= high]
            axes.set_xticks(ticks, map(str, ticks))
            axes.set_xlim(low, high)
    grid[0].set_yticks(range(lines), [short(centre) for centre in table["centre"][:lines]])
    grid[0].set_ylim(lines - 0.4, -0.6)
    return figure
