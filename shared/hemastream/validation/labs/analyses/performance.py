"""How well the subtypes are told apart: overall, by group, and under the cutoffs and the gate."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hemastream.arrays import Floats, Mask
from hemastream.labs.classifiers.subtypes import SUBTYPES, Cutoffs
from hemastream.validation.labs.cohort import FEWEST_IN_CLASS, FEWEST_TO_BOOTSTRAP, LabCohort
from hemastream.validation.labs.groups import Groups
from hemastream.validation.metrics import (
    RESAMPLES,
    Estimate,
    auroc,
    confusion,
    f1,
    proportion,
    roc_curve,
)
from hemastream.validation.report import spread_out

EVERYONE = "all evaluated"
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
    rows = []
    for group, members in groups.items():
        truth, called = cohort.truth[members], cohort.called[members]
        for index, subtype in enumerate(SUBTYPES):
            positive = truth == index
            row = {"group": group, "subtype": subtype, "patients": len(truth)}
            scores = cohort.probabilities[members, index]
            found = _measure(positive, scores, called == index, seed)
            rows.append(row | {"with_subtype": int(positive.sum())} | found)
    return pd.DataFrame(rows)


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
        score = f1(positive, called)
        if positive.all():
            remark = "no other subtype"
        elif not resamples:
            remark = f"under {FEWEST_TO_BOOTSTRAP} in all"
        elif np.sum(~positive) < FEWEST_IN_CLASS:
            remark = f"under {FEWEST_IN_CLASS} without it"
        elif estimates[0].low == estimates[0].high:
            remark = "the bootstrap understates the doubt"
    cells: dict[str, Any] = {}
    for name, estimate in zip(_MEASURES, estimates, strict=True):
        cells |= spread_out(name, estimate)
    return cells | {"F1": score, "remark": remark}


def confusions(cohort: LabCohort, groups: Groups) -> pd.DataFrame:
    rows = [
        (group, subtype, *counts)
        for group, members in groups.items()
        for subtype, counts in zip(
            SUBTYPES,
            confusion(cohort.truth[members], cohort.called[members], len(SUBTYPES)).tolist(),
            strict=True,
        )
    ]
    return pd.DataFrame(rows, columns=["group", "diagnosis", *(f"called_{s}" for s in SUBTYPES)])


def curves(cohort: LabCohort, groups: Groups) -> pd.DataFrame:
    """The points of every ROC and calibration curve that the minimum sizes allow."""
    rows = []
    for group, subtype, positive, scores in _reportable(cohort, groups):
        for false, true in zip(*roc_curve(positive, scores), strict=True):
            rows.append((group, subtype, "ROC", false, true, np.nan, np.nan))
        for members in _bins(scores):
            observed = proportion(positive[members])
            rows.append((group, subtype, "calibration", scores[members].mean(), *observed))
    return pd.DataFrame(rows, columns=["group", "subtype", "curve", "x", "y", "y_low", "y_high"])


def _reportable(cohort: LabCohort, groups: Groups) -> Iterator[tuple[str, str, Mask, Floats]]:
    for group, members in groups.items():
        for index, subtype in enumerate(SUBTYPES):
            positive = cohort.truth[members] == index
            if FEWEST_IN_CLASS <= positive.sum() < len(positive):
                yield group, subtype, positive, cohort.probabilities[members, index]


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
                | spread_out("share_right", proportion(positive[claimed] == affirms))
                | {"with_subtype": int(np.sum(claimed & positive))}
            )
    return pd.DataFrame(rows)
