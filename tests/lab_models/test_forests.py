"""Our evaluators against the libraries that grew the models."""

import numpy as np
import pytest
import xgboost
from pydantic import ValidationError
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor

from hemastream.labs.classifiers.trees import Forest
from hemastream.labs.training.gate import subtype_gate
from hemastream.labs.training.subtypes import trees_of
from hemastream.labs.training.tree_conversion import forest_of, isolation_forest


def table(rows, seed, missing=0.15):
    """Rounded, so that many values lie exactly on a threshold."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 5)).round(1)
    return np.where(rng.random(values.shape) < missing, np.nan, values)


@pytest.fixture(scope="module", params=["hist", "exact"])
def grown(request):
    features = table(600, seed=0)
    signal = np.nan_to_num(features, nan=1.5)
    labels = np.digitize(signal[:, 0] * signal[:, 1] + signal[:, 2] ** 2, [0.2, 1.2])
    recipe = {"objective": "multi:softprob", "num_class": 3, "base_score": 0.5, "max_depth": 7}
    recipe |= {"tree_method": request.param, "gamma": 1, "nthread": 1}
    booster = xgboost.train(recipe, xgboost.DMatrix(features, labels), 25)
    return booster, forest_of(trees_of(booster), 5, [0.5] * 3)


def test_log_odds_are_xgboosts(grown):
    booster, forest = grown
    unseen = np.vstack([table(700, seed=1), [[np.nan] * 5, [1e30] * 5, [-1e30] * 5]])
    expected = booster.predict(xgboost.DMatrix(unseen), output_margin=True)
    np.testing.assert_allclose(forest.predict(unseen), expected, atol=1e-5)


def test_shap_values_are_xgboosts(grown):
    booster, forest = grown
    unseen = table(200, seed=2)
    expected = booster.predict(xgboost.DMatrix(unseen), pred_contribs=True)[:, :, :-1]
    np.testing.assert_allclose(forest.contributions(unseen), expected, atol=1e-5)


def test_a_forest_without_a_split_predicts_its_base():
    forest = forest_of([], 5, [0.25])
    assert forest.predict(table(2, seed=0)).tolist() == [[0.25], [0.25]]
    assert not forest.contributions(table(2, seed=0)).any()


def test_isolation_scores_are_scikit_learns_even_on_a_threshold():
    fitted = IsolationForest(n_estimators=30, random_state=0).fit(table(300, seed=3, missing=0))
    on_thresholds = [[each.tree_.threshold[0]] * 5 for each in fitted.estimators_]
    unseen = np.vstack([3 * table(300, seed=4, missing=0), on_thresholds])
    scores = -np.exp2(-isolation_forest(fitted).predict(unseen)[:, 0])
    np.testing.assert_allclose(scores, fitted.score_samples(unseen), atol=1e-6)


def test_local_outlier_factors_are_scikit_learns():
    reference, unseen = np.split(np.random.default_rng(5).normal(size=(1500, 5)), [80])
    expected = LocalOutlierFactor(novelty=True).fit(reference).score_samples(unseen)
    scores = subtype_gate(reference, reference).neighbourhood.score(unseen)
    np.testing.assert_allclose(scores, expected, atol=1e-7)


def test_nodes_that_loop_are_refused(grown):
    fields = grown[1].model_dump()
    fields["left"][0] = 0
    with pytest.raises(ValidationError, match="do not form trees"):
        Forest.model_validate(fields)
