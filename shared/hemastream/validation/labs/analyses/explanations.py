"""What the model relies on (SHAP), and how the subtypes lie among the values (PCA)."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hemastream.arrays import Floats, Integers
from hemastream.labs.classifiers.subtypes import ADULT_COLUMNS, ADULT_FEATURES, SUBTYPES
from hemastream.labs.model import LabModel
from hemastream.validation.charts import GREY, chart, colour, legend, marker, panels
from hemastream.validation.labs.analyses.distributions import label
from hemastream.validation.labs.cohort import LabCohort

MOST_DRAWN = 2000


def _drawn(cohort: LabCohort) -> Integers:
    rows = np.flatnonzero(cohort.included)
    return np.random.default_rng(0).permutation(rows)[:MOST_DRAWN]


def shap_values(cohort: LabCohort, model: LabModel) -> pd.DataFrame:
    """A row for each patient and value, with the value's rank from 0 to 1 in this cohort."""
    values = cohort.scores.values[_drawn(cohort)]
    contributions = model.parts.adult.contributions(values)
    ranks = pd.DataFrame(values[:, ADULT_COLUMNS]).rank(pct=True).to_numpy()
    names = [label(name) for name in ADULT_FEATURES] * len(values)
    shap = {str(subtype): contributions[:, index].ravel() for index, subtype in enumerate(SUBTYPES)}
    return pd.DataFrame({"value": names, "rank": ranks.ravel()}).assign(**shap)


@chart
def shap_chart(table: pd.DataFrame) -> Figure:
    figure, grid = panels(3, height=4, sharey=True)
    importance = table[list(SUBTYPES)].abs().sum(axis=1).groupby(table["value"]).mean()
    order = list(importance.sort_values().index)
    lines = table["value"].map(order.index) + np.random.default_rng(0).uniform(
        -0.3, 0.3, len(table)
    )
    unknown = table["rank"].isna()
    for subtype, axes in zip(SUBTYPES, grid, strict=True):
        axes.axvline(0, color=GREY, linewidth=0.8)
        dots = axes.scatter(
            table[subtype], lines, 5, table["rank"], cmap="coolwarm", lw=0, rasterized=True
        )
        dots.set_clim(0, 1)
        axes.plot(table[subtype][unknown], lines[unknown], "k.", markersize=2, rasterized=True)
        axes.set(title=subtype, xlabel=f"Log-odds towards {subtype}")
        axes.tick_params(axis="y", length=0)
    grid[0].set_yticks(range(len(order)), order)
    bar = figure.colorbar(dots, ax=grid, shrink=0.6, pad=0.02, label="Value (black if missing)")
    bar.set_ticks([0, 1], labels=["low", "high"])
    return figure


def principal_components(cohort: LabCohort) -> tuple[pd.DataFrame, Floats]:
    """Each patient's first two components, and the share of the variance in each."""
    rows = _drawn(cohort)
    logs = pd.DataFrame(np.log1p(cohort.scores.values[rows][:, ADULT_COLUMNS]))
    standard = ((logs - logs.mean()) / logs.std()).fillna(0).to_numpy()
    variances, directions = np.linalg.eigh(standard.T @ standard)
    first, second = (standard @ directions[:, :-3:-1]).T
    diagnoses = np.array(SUBTYPES)[cohort.truth[rows]]
    table = pd.DataFrame({"diagnosis": diagnoses, "PC1": first, "PC2": second})
    return table, variances[:-3:-1] / (variances.sum() or 1)


@chart
def components_chart(table: pd.DataFrame, explained: Floats) -> Figure:
    figure, [axes] = panels(1, height=4.8, width=7)
    dots = {}
    for subtype, rows in sorted(table.groupby("diagnosis"), key=lambda pair: -len(pair[1])):
        index = SUBTYPES.index(subtype)
        [dots[str(subtype)]] = axes.plot(
            rows["PC1"], rows["PC2"], marker(index), color=colour(index), ms=4, alpha=0.7, mew=0
        )
    axes.set_xlabel(f"First component ({explained[0]:.0%} of the variance)")
    axes.set_ylabel(f"Second component ({explained[1]:.0%})")
    legend(figure, dots)
    return figure
