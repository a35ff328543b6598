import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemastream.flow.committee.experts.abc_analysis import abc_analysis


@pytest.mark.parametrize(
    ("values", "a", "b", "limits"),
    [
        ([100, 60, 30, 15, 8, 5, 3, 2, 1, 1], [100], [60, 30, 15], (0.25, 0.28, 0.35)),
        (range(1, 21), range(20, 13, -1), range(13, 8, -1), (0.41, 0.50, 0.62)),
        (
            [0.02, 1.9, 0.11, 0.75, 0.05, 2.6, 0.4, 0.09, 1.2, 0.3, 0.01, 0.18],
            [2.6, 1.9],
            [1.2, 0.75, 0.4],
            (0.28, 0.31, 0.38),
        ),
    ],
)
def test_sets_are_those_of_the_authors_package(values, a, b, limits):
    values = np.array(values)
    sets = abc_analysis(values)
    assert values[sets.a].tolist() == list(a)
    assert values[sets.b].tolist() == list(b)
    assert sets.limits == pytest.approx(limits, abs=0.011)


@given(st.lists(st.floats(-1e6, 1e6) | st.just(float("nan")), min_size=1, max_size=150))
def test_every_value_is_in_one_set_and_the_largest_in_a(values):
    sets = abc_analysis(values)
    order = np.concatenate([sets.a, sets.b, sets.c])
    assert sorted(order) == list(range(len(values)))
    assert len(sets.a)
    assert (np.diff(np.nan_to_num(values).clip(min=0)[order]) <= 0).all()
