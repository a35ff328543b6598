import numpy as np
import pytest
from matplotlib.path import Path

from hemastream.flow.gates.geometry import cropped, inside

SEEDS = range(40)


def scattered(seed):
    """Any polygon, which mostly crosses itself, and points in and around it."""
    rng = np.random.default_rng(seed)
    vertices = list(map(tuple, rng.uniform(-1, 4, (rng.integers(3, 41), 2))))
    return vertices, *rng.uniform(-2, 5, (2, 2000)).astype(np.float32)


@pytest.mark.parametrize("seed", SEEDS)
def test_it_agrees_with_matplotlib(seed):
    vertices, x, y = scattered(seed)
    assert (inside(vertices, x, y) == Path(vertices).contains_points(np.c_[x, y])).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_start_the_direction_and_a_repeated_corner_change_nothing(seed):
    vertices, x, y = scattered(seed)
    for same in (
        vertices[::-1],
        vertices[2:] + vertices[:2],
        [vertices[0], *vertices, vertices[0]],
    ):
        assert (inside(same, x, y) == inside(vertices, x, y)).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_neighbouring_gates_count_each_point_once_even_on_their_edges(seed):
    x, y = np.mgrid[-1:10, -1:10].reshape(2, -1).astype(np.float32)
    corners = [(0, 0), (8, 0), (8, 8), (0, 8)]
    hub = tuple(np.random.default_rng(seed).integers(0, 9, 2))
    counted = sum(inside([hub, corners[i - 1], corners[i]], x, y).astype(int) for i in range(4))
    assert (counted == inside(corners, x, y)).all()
    assert counted.sum() == 64


@pytest.mark.parametrize("seed", SEEDS)
def test_a_cropped_outline_holds_the_same_points_of_the_plot(seed):
    vertices, x, y = scattered(seed)
    on_plot = (x > 0) & (x < 3) & (y > 0) & (y < 3)
    assert (inside(cropped(vertices, 3), x, y) == inside(vertices, x, y) & on_plot).all()


def test_a_polygon_without_area_holds_nothing():
    on_it = np.arange(4, dtype=np.float32)
    assert not inside([(0, 0), (1, 1), (3, 3)], on_it, on_it).any()
