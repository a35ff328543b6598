"""How well the subtypes are told apart: overall, by group, and under the cutoffs and the gate."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from hemastream.arrays import Floats, Mask
from hemastream.labs.classifiers.subtypes import SUBTYPES, Cutoffs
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
from hemastream.validation.labs.cohort import FEWEST_TO_BOOTSTRAP, Groups, LabCohort
from hemastream.validation.metrics import (
    FEWEST_IN_CLASS,
    RESAMPLES,
    Estimate,
    auroc,
    confusion,
    proportion,
    roc_curve,
)
from hemastream.validation.report import with_interval

EVERYONE = "all evaluated"
MOST_CURVES = 8
_AXES = {
    "ROC": ("1 − specificity", "Sensitivity"),
    "calibration": ("Predicted probability", "Observed share"),
}
_MOST_BINS, _PATIENTS_PER_BIN = 10, 15
_MEASURES = ("auroc", "sensitivity", "specificity", "positive_predictive_value")


def selections(cohort: LabCohort, cutoffs: Cutoffs) -> Groups:
    """Who keeps a subtype call under each filter. No filter sees the diagnosis."""
    confident = (cohort.probabilities >= cutoffs.confident).any(axis=1)
    return {
        EVERYONE: cohort.included,
        "past the gate": cohort.included & ~cohort.outlier,
        "confident": cohort.included & confident,
        "both": cohort.included & confident & ~cohort.outlier,
    }


def measures(cohort: LabCohort, groups: Groups, seed: int) -> pd.DataFrame:
    """A row for each group and subtype, blank where the study's minimum sizes are not met."""
    return pd.DataFrame(
        {"group": group, "subtype": subtype} | _measure(*calls, seed)
        for group, subtype, calls in _against_the_rest(cohort, groups)
    )


def _against_the_rest(
    cohort: LabCohort, groups: Groups
) -> Iterator[tuple[str, str, tuple[Mask, Floats, Mask]]]:
    """By group and subtype: who has it, its probability, and who is called it."""
    for group, members in groups.items():
        truth, called = cohort.truth[members], cohort.called[members]
        for index, subtype in enumerate(SUBTYPES):
            scores = cohort.probabilities[members, index]
            yield group, subtype, (truth == index, scores, called == index)


def _measure(positive: Mask, scores: Floats, called: Mask, seed: int) -> dict[str, Any]:
    estimates, score, remark = [Estimate()] * len(_MEASURES), np.nan, ""
    if positive.sum() < FEWEST_IN_CLASS:
        remark = f"under {FEWEST_IN_CLASS} with it"
    else:
        resamples = RESAMPLES if len(positive) >= FEWEST_TO_BOOTSTRAP else 0
        estimates = [
            auroc(positive, scores, resamples, seed),
            proportion(called[positive]),
            proportion(~called[~positive]),
            proportion(positive[called]),
        ]
        score = 2 * np.sum(positive & called) / (positive.sum() + called.sum())
        if positive.all():
            remark = "no other subtype"
        elif not resamples:
            remark = f"under {FEWEST_TO_BOOTSTRAP} in all"
        elif np.sum(~positive) < FEWEST_IN_CLASS:
            remark = f"under {FEWEST_IN_CLASS} without it"
        elif estimates[0].low == estimates[0].high:
            remark = "the bootstrap understates the doubt"
    cells: dict[str, Any] = {"patients": len(positive), "with_subtype": int(positive.sum())}
    for name, estimate in zip(_MEASURES, estimates, strict=True):
        cells |= with_interval(name, estimate)
    return cells | {"F1": score, "remark": remark}


def confusions(cohort: LabCohort, groups: Groups) -> pd.DataFrame:
    rows = []
    for group, members in groups.items():
        matrix = confusion(cohort.truth[members], cohort.called[members], len(SUBTYPES)).tolist()
        rows += [(group, subtype, *matrix[index]) for index, subtype in enumerate(SUBTYPES)]
    return pd.DataFrame(rows, columns=["group", "diagnosis", *(f"called_{s}" for s in SUBTYPES)])


def curves(cohort: LabCohort, groups: Groups) -> pd.DataFrame:
    """The points of every ROC and calibration curve that the minimum sizes allow."""
    rows = []
    for group, subtype, (positive, scores, _) in _against_the_rest(cohort, groups):
        if not FEWEST_IN_CLASS <= positive.sum() < len(positive):
            continue
        for false, true in zip(*roc_curve(positive, scores), strict=True):
            rows.append((group, subtype, "ROC", false, true, np.nan, np.nan))
        for members in _bins(scores):
            observed = proportion(positive[members])
            rows.append((group, subtype, "calibration", scores[members].mean(), *observed))
    return pd.DataFrame(rows, columns=["group", "subtype", "curve", "x", "y", "y_low", "y_high"])


def _bins(scores: Floats) -> list[Mask]:
    """Tenths of the scale, each joined to the next until it holds enough patients."""
    tenths = np.minimum(scores * _MOST_BINS, _MOST_BINS - 1).astype(int)
    bins, pending = [], np.zeros(len(scores), bool)
    for tenth in range(_MOST_BINS):
        pending = pending | (tenths == tenth)
        if pending.sum() >= _PATIENTS_PER_BIN <= np.sum(tenths > tenth):
            bins.append(pending)
            pending = np.zeros(len(scores), bool)
    return [*bins, pending]


def under_filters(cohort: LabCohort, kept: Groups, seed: int) -> pd.DataFrame:
    """As `measures`, with the shares that each filter excludes in place of the counts."""
    table = measures(cohort, kept, seed)
    patients, with_subtype = table.pop("patients"), table.pop("with_subtype")
    unfiltered = with_subtype.groupby(table["subtype"]).transform("first")
    table.insert(2, "share_excluded", 1 - patients / patients[0])
    table.insert(3, "share_of_subtype_excluded", 1 - with_subtype / unfiltered)
    return table


def at_cutoffs(cohort: LabCohort, cutoffs: Cutoffs) -> pd.DataFrame:
    """What each of the model's three cutoffs would say of each subtype, and how often rightly."""
    rows = []
    for index, subtype in enumerate(SUBTYPES):
        scores = cohort.probabilities[cohort.included, index]
        positive = cohort.truth[cohort.included] == index
        if positive.sum() < FEWEST_IN_CLASS:
            continue
        for claim, cutoff, affirms in (
            (f"confidently {subtype}", cutoffs.confident[index], True),
            (subtype, cutoffs.overall[index], True),
            (f"confidently not {subtype}", cutoffs.confidently_not[index], False),
        ):
            claimed = scores >= cutoff if affirms else scores < cutoff
            rows.append(
                {"claim": claim, "cutoff": cutoff, "patients": int(claimed.sum())}
                | {"share_excluded": 1 - claimed.mean()}
                | with_interval("share_right", proportion(positive[claimed] == affirms))
                | {"with_subtype": int(np.sum(claimed & positive))}
            )
    return pd.DataFrame(rows)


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
