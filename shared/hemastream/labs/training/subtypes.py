"""AIPAL's two published recipes, and the cutoffs that go with a model."""

from typing import Any

import numpy as np
import orjson
import xgboost
from sklearn.metrics import precision_recall_curve, roc_curve

from hemastream.labs.classifiers.subtypes import (
    ADULT_FEATURES,
    PAEDIATRIC_FEATURES,
    SUBTYPES,
    Cutoffs,
    SubtypeModel,
)
from hemastream.labs.training.cohort import Integers, TrainingCohort
from hemastream.labs.training.tree_conversion import Tree, forest_of, xgboost_trees
from hemastream.labs.values import INDEX, Flags, Floats

# One thread, so that a model does not depend on the machine that trained it.
_SHARED = {"objective": "multi:softprob", "num_class": len(SUBTYPES), "nthread": 1, "seed": 0}
ADULT_ROUNDS = 624
ADULT_RECIPE = _SHARED | {
    "base_score": 0.5,
    "max_depth": 7,
    "eta": 0.2397,
    "gamma": 2.046,
    "colsample_bytree": 0.576,
    "min_child_weight": 11,
    "subsample": 0.911,
}
_PAEDIATRIC_RECIPE = _SHARED | {
    "base_score": 0.5,
    "max_depth": 6,
    "eta": 0.1,
    "subsample": 0.8,
    "colsample_bytree": 0.8,
}
_MOST_PAEDIATRIC_ROUNDS = 500
_PATIENCE = 10

_CONFIDENT_PRECISION = 0.95
_MISSED_WHEN_CONFIDENTLY_NOT = 0.01
_HIGHEST_CONFIDENTLY_NOT = 0.05


def fit_adult(cohort: TrainingCohort) -> SubtypeModel:
    booster = xgboost.train(ADULT_RECIPE, _matrix(cohort, ADULT_FEATURES), ADULT_ROUNDS)
    return subtype_model(trees_of(booster), ADULT_FEATURES)


def fit_paediatric(cohort: TrainingCohort) -> SubtypeModel:
    """Stops early as the study did, but on folds of the training patients."""
    matrix, folds = _matrix(cohort, PAEDIATRIC_FEATURES), cohort.folds(cohort.is_child)
    splits: Any = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in set(folds)]
    history = xgboost.cv(
        _PAEDIATRIC_RECIPE,
        matrix,
        _MOST_PAEDIATRIC_ROUNDS,
        nfold=len(splits),
        folds=splits,
        early_stopping_rounds=_PATIENCE,
    )
    booster = xgboost.train(_PAEDIATRIC_RECIPE, matrix, len(history))
    return subtype_model(trees_of(booster), PAEDIATRIC_FEATURES)


def trees_of(booster: xgboost.Booster) -> list[Tree]:
    return xgboost_trees(orjson.loads(booster.save_raw("json")))


def subtype_model(trees: list[Tree], features: tuple[str, ...]) -> SubtypeModel:
    """A base score shared by all subtypes cancels out, so it is left at zero."""
    forest = forest_of(trees, len(features), [0] * len(SUBTYPES))
    return SubtypeModel(features=features, forest=forest)


def _matrix(cohort: TrainingCohort, features: tuple[str, ...]) -> xgboost.DMatrix:
    columns = [INDEX[name] for name in features]
    return xgboost.DMatrix(cohort.values[:, columns], cohort.subtypes, nthread=1)


def choose_cutoffs(subtypes: Integers, held_out: Floats) -> Cutoffs:
    """From probabilities of patients that were left out of training."""
    each = [_cutoffs(subtypes == code, held_out[:, code]) for code in range(len(SUBTYPES))]
    confident, overall, confidently_not = zip(*each, strict=True)
    return Cutoffs(confident=confident, overall=overall, confidently_not=confidently_not)


def _cutoffs(has_it: Flags, probability: Floats) -> tuple[float, float, float]:
    false, true, thresholds = roc_curve(has_it, probability)
    overall = min(thresholds[np.argmax(true - false)], 1)
    precision, _, thresholds = precision_recall_curve(has_it, probability)
    confident = thresholds[precision[:-1] >= _CONFIDENT_PRECISION].min(initial=1)
    missed = np.quantile(probability[has_it], _MISSED_WHEN_CONFIDENTLY_NOT, method="lower")
    return max(confident, overall), overall, min(missed, overall, _HIGHEST_CONFIDENTLY_NOT)
