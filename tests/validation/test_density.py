import numpy as np
import pytest
from scipy.stats import norm

from hemastream.validation.density import fitting_gaussian, pareto_density


def test_the_density_of_a_gaussian_sample_is_gaussian():
    grid, density = pareto_density(np.random.default_rng(0).normal(size=5000))
    assert density == pytest.approx(norm.pdf(grid), abs=0.03)


def test_the_density_does_not_sag_at_the_ends_of_the_range():
    _, density = pareto_density(np.linspace(0, 1, 500))
    assert density == pytest.approx(1, abs=0.05)


def test_values_that_are_mostly_the_same_still_have_a_density():
    grid, density = pareto_density(np.append(np.ones(90), np.linspace(0, 0.9, 10)))
    assert grid[density.argmax()] > 0.9
    assert np.trapezoid(density, grid) == pytest.approx(1)


def test_a_gaussian_is_drawn_over_one_hump_but_not_over_two():
    values = np.random.default_rng(0).normal(5, 2, 100)
    assert fitting_gaussian(values) == pytest.approx((5, 2), abs=0.3)
    assert fitting_gaussian(values + np.arange(100) % 2 * 12) is None
