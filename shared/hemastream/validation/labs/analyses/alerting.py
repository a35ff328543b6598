"""What the service would have done: its actions, and the trade that the alert threshold makes."""

from typing import get_args

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from hemastream.labs.classifiers.subtypes import SUBTYPES
from hemastream.labs.model import LabModel
from hemastream.labs.scores import Scores
from hemastream.labs.training.variants import tallies
from hemastream.labs.values import INDEX
from hemastream.validation.charts import chart, colour, panels
from hemastream.validation.labs.analyses.distributions import label
from hemastream.validation.labs.cohort import LabCohort
from hemastream.validation.metrics import proportion
from hemastream.validation.report import with_interval
from hemastream_schemas.assessments import Action

_VALUES_SHOWN = ("WBC_G_L", "Platelets_G_L", "Fibrinogen_g_L", "PT_percent")
_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def actions(cohort: LabCohort, controls: Scores | None) -> pd.DataFrame:
    groups = {
        str(subtype): (cohort.scores, cohort.diagnosed & (cohort.truth == index))
        for index, subtype in enumerate(SUBTYPES)
    }
    if controls:
        groups["controls"] = (controls, np.ones(len(controls.values), bool))
    return pd.DataFrame(
        {"diagnosis": name, "patients": int(members.sum())}
        | with_interval("share_alerted", proportion(scores.action[members] == "apl_alert"))
        | {action: int(np.sum(scores.action[members] == action)) for action in get_args(Action)}
        | {"APL_called_unlikely": int(np.sum(scores.apl[members] == "unlikely"))}
        for name, (scores, members) in groups.items()
    )


def on_partial_panels(cohort: LabCohort, controls: Scores | None, model: LabModel) -> pd.DataFrame:
    groups = {True: cohort.scores.values[cohort.has_apl]}
    if controls:
        groups[False] = controls.values
    return pd.DataFrame(
        {"panel": tally.panel, "counted": tally.counted}
        | {"patients": int(tally.flags.sum()), "of": len(tally.flags)}
        | with_interval("share", proportion(tally.flags))
        for is_apl, values in groups.items()
        if len(values)
        for tally in tallies(lambda rows: model.score(rows).action, values, is_apl=is_apl)
    )


def missed(cohort: LabCohort) -> pd.DataFrame:
    scores = cohort.scores
    rows = cohort.has_apl & (scores.action != "apl_alert")
    verdicts = {
        "row": np.array(cohort.table.cells.row_numbers)[rows],
        "apl": scores.apl[rows],
        "action": scores.action[rows],
        "alert_score": scores.alert_score[rows],
    }
    return pd.DataFrame(
        verdicts | {label(name): scores.values[rows, INDEX[name]] for name in _VALUES_SHOWN}
    )


def trade_off(cohort: LabCohort, controls: Scores) -> pd.DataFrame:
    in_use, score = cohort.scores.thresholds.alert, cohort.scores.alert_score
    apl, other = score[cohort.has_apl], score[cohort.diagnosed & ~cohort.has_apl]
    rows = []
    for threshold in sorted({*_THRESHOLDS, in_use}):
        per_thousand = [1000 * share for share in proportion(controls.alert_score >= threshold)]
        rows.append(
            {"threshold": threshold, "APL_found": int(np.sum(apl >= threshold))}
            | with_interval("sensitivity", proportion(apl >= threshold))
            | with_interval("alerts_per_1000_controls", per_thousand)
            | {"share_of_other_leukaemias": proportion(other >= threshold).value}
            | {"remark": "in use" if threshold == in_use else ""}
        )
    return pd.DataFrame(rows)


@chart
def trade_off_chart(points: pd.DataFrame, in_use: float) -> Figure:
    figure, [axes] = panels(1, height=4.4, width=8)
    rate, found = points["alerts_per_1000_controls"], points["sensitivity"]
    low, high = points["sensitivity_low"], points["sensitivity_high"]
    axes.fill_between(rate, low, high, color=colour(0), alpha=0.15, linewidth=0)
    axes.plot(rate, found, "o-", color=colour(0), markersize=4, clip_on=False)
    current = points["threshold"] == in_use
    label = f"threshold in use, {in_use:.3g}"
    axes.plot(rate[current], found[current], "D", color=colour(1), ms=8, label=label, clip_on=False)
    for point in points.drop_duplicates("alerts_per_1000_controls")[::2].to_dict("records"):
        place = (point["alerts_per_1000_controls"], point["sensitivity"])
        offset = (4, -13 if point["sensitivity"] > 0.1 else 7)
        axes.annotate(f"{point['threshold']:.3g}", place, offset, textcoords="offset points")
    axes.set_xscale("symlog", linthresh=1, linscale=0.4)
    ticks = [0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]
    axes.set_xticks(ticks, map(str, ticks))
    axes.set(xlim=(0, max(5, 1.4 * rate.max())), ylim=(0, 1.02))
    axes.set(xlabel="Alerts per 1,000 controls", ylabel="APL patients alerted on")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center")
    axes.grid()
    return figure
