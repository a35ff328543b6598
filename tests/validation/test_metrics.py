import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import matthews_corrcoef, roc_auc_score

from hemastream.validation.metrics import auroc, confusion, mcc, proportion, roc_curve


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 8)), min_size=2))
def test_auroc_and_the_area_under_the_curve_agree_with_scikit_learn_despite_ties(patients):
    positive, scores = map(np.array, zip(*patients, strict=True))
    assume(0 < positive.sum() < len(positive))
    expected = pytest.approx(roc_auc_score(positive, scores))
    false, true = roc_curve(positive, scores)
    assert auroc(positive, scores, resamples=0).value == expected
    assert np.trapezoid(true, false) == expected


def test_the_interval_is_that_of_resampling_patients_one_by_one():
    rng = np.random.default_rng(0)
    sick, well = rng.normal(1, 1, 40).round(1), rng.normal(0, 1, 110).round(1)
    gaps = (rng.choice(sick, (40, 1)) - rng.choice(well, 110) for _ in range(4000))
    slow = np.percentile([(np.sign(gap).mean() + 1) / 2 for gap in gaps], [2.5, 97.5])
    estimate = auroc(np.arange(150) < 40, np.append(sick, well))
    assert estimate[1:] == pytest.approx(slow, abs=0.008)


def test_a_measure_without_both_kinds_of_patient_is_missing_not_zero():
    assert math.isnan(auroc(np.ones(5, bool), np.arange(5.0)).value)
    assert math.isnan(proportion(np.zeros(0, bool)).value)
    assert math.isnan(mcc(np.array([[4, 1], [0, 0]])))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2))
def test_mcc_agrees_with_scikit_learn(cases):
    truth, called = map(np.array, zip(*cases, strict=True))
    assume(len(set(truth)) > 1)
    assert mcc(confusion(truth, called, 4)) == pytest.approx(matthews_corrcoef(truth, called))


@pytest.mark.parametrize(("hits", "total"), [(0, 7), (7, 7), (91, 120)])
def test_a_proportion_has_wilsons_interval(hits, total):
    expected = binomtest(hits, total).proportion_ci(method="wilson")
    assert proportion(np.arange(total) < hits)[1:] == pytest.approx(expected, abs=1e-6)
