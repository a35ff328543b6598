"""Fitting the screen's three questions, and choosing its thresholds."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import xgboost
from scipy.stats.mstats import hdquantiles

from hemastream.arrays import Floats, Mask
from hemastream.labs.classifiers.parameters import LeukaemiaScreen
from hemastream.labs.classifiers.screen import (
    COUNT_FEATURES,
    FEATURES,
    QUESTIONS,
    OperatingPoint,
    Screen,
    Signals,
    Thresholds,
    screen_features,
)
from hemastream.labs.classifiers.subtypes import APL
from hemastream.labs.classifiers.trees import Forest
from hemastream.labs.training.cohort import TrainingCohort
from hemastream.labs.training.subtypes import REPRODUCIBLE, trees_of
from hemastream.labs.training.tree_conversion import Tree, forest_of
from hemastream.labs.training.variants import varied_copies

_RECIPE = REPRODUCIBLE | {"objective": "binary:logistic"} | LeukaemiaScreen.TREES

# Where medicine knows the direction, the trees must follow it. That keeps a worse result from
# lowering a score, and leaves less room to learn a hospital.
_AGAINST_LEUKAEMIAS = {
    "platelets": -1,
    "mchc": 1,
    "monocytes": -1,
    "fibrinogen": -1,
    "quick": -1,
    "fibrinogen_by_quick": -1,
    "fibrinogen_by_neutrophils": -1,
    "mature_myeloid": -1,
}
_AGAINST_INPATIENTS = _AGAINST_LEUKAEMIAS | {
    "neutrophils": -1,
    "neutrophil_share": -1,
    "unclassified_share": 1,
}


class Question(NamedTuple):
    features: tuple[str, ...]
    directions: Mapping[str, int]
    yes: Mapping[str, float]
    """Groups and their total weights. Being fixed, these keep scores on one scale."""
    no: Mapping[str, float]


_RECIPES = {
    "leukaemia_or_inpatient": Question(
        COUNT_FEATURES,
        _AGAINST_INPATIENTS | {"monocytes": 0, "mchc": 0},
        {"apl": 380, "other": 80},
        {"control": 7000},
    ),
    "apl_or_inpatient": Question(
        FEATURES, _AGAINST_INPATIENTS, {"apl": 380, "other": 20}, {"control": 7000}
    ),
    "apl_or_other_leukaemia": Question(FEATURES, _AGAINST_LEUKAEMIAS, {"apl": 130}, {"other": 780}),
}


def fit_forest(cohort: TrainingCohort, controls: Floats) -> Forest:
    rng, is_apl = np.random.default_rng(0), cohort.subtypes == APL
    groups = {"apl": cohort.values[is_apl], "other": cohort.values[~is_apl], "control": controls}
    rows = {
        name: screen_features(
            varied_copies(group, LeukaemiaScreen.COPIED_ROWS[name] // len(group) + 1, rng)
        )
        for name, group in groups.items()
    }
    trees = [
        tree._replace(output=output)
        for output, name in enumerate(QUESTIONS)
        for tree in _fit_question(_RECIPES[name], rows)
    ]
    return forest_of(trees, len(FEATURES), [0] * len(QUESTIONS))


def _fit_question(question: Question, rows: Mapping[str, Floats]) -> list[Tree]:
    totals = {**question.yes, **question.no}
    sizes = [len(rows[group]) for group in totals]
    matrix = xgboost.DMatrix(
        np.vstack([rows[group][:, : len(question.features)] for group in totals]),
        label=np.repeat([group in question.yes for group in totals], sizes),
        weight=np.repeat(np.divide(list(totals.values()), sizes), sizes),
        nthread=1,
    )
    directions = tuple(question.directions.get(name, 0) for name in question.features)
    recipe = _RECIPE | {"monotone_constraints": str(directions)}
    return trees_of(xgboost.train(recipe, matrix, LeukaemiaScreen.ROUNDS))


def with_thresholds(forest: Forest, is_apl: Mask, patients: Signals, controls: Signals) -> Screen:
    """From the scores of patients and controls that were left out of training."""
    apl, others = patients.alert[is_apl], patients.alert[~is_apl]
    alert = max(
        _threshold(controls.alert, LeukaemiaScreen.ALERTS_AMONG_CONTROLS),
        _threshold(others, LeukaemiaScreen.ALERTS_AMONG_OTHER_LEUKAEMIAS),
    )
    thresholds = Thresholds(
        leukaemia=_threshold(
            np.nan_to_num(controls.leukaemia), LeukaemiaScreen.SCREENED_AMONG_CONTROLS
        ),
        alert=alert,
        # Half the lowest score that any APL got. A small cohort cannot raise it.
        doubt=round(apl[apl > 0].min(initial=LeukaemiaScreen.LOWEST_APL_SCORE) / 2, 5),
    )
    curve = [
        OperatingPoint(
            threshold=threshold,
            apl=np.mean(apl >= threshold).round(5),
            other_leukaemia=np.mean(others >= threshold).round(5),
            controls=np.mean(controls.alert >= threshold).round(5),
        )
        for threshold in sorted({alert, *(step / 50 for step in range(1, 51))})
    ]
    return Screen(forest=forest, thresholds=thresholds, curve=curve)


def _threshold(scores: Floats, share: float) -> float:
    # So far out, a plain quantile hangs on one patient. This one averages their neighbours too.
    (allowed,) = hdquantiles(scores, [1 - share])
    return float(np.clip(allowed, *LeukaemiaScreen.THRESHOLD_RANGE).round(3))
