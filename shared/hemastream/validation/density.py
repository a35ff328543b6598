"""Pareto density estimation (Ultsch 2005) and the mirrored-density plot (Thrun et al. 2020)."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from scipy import stats
from scipy.spatial.distance import pdist

from hemastream.arrays import Floats

_PARETO_PERCENTILE = 18
_MOST_FOR_RADIUS = 1500
_FEWEST_VALUES, _FEWEST_DISTINCT = 50, 12
_HALF_WIDTH = 0.42


def pareto_radius(values: Floats) -> float:
    """The distance within which 18% of pairs lie. Needs two distinct values."""
    ordered = np.sort(values)
    evenly = np.linspace(0, len(values) - 1, min(len(values), _MOST_FOR_RADIUS)).astype(int)
    distances = pdist(ordered[evenly, None])
    radius = np.percentile(distances, _PARETO_PERCENTILE) or distances[distances > 0].min()
    return float(radius * 4 / len(values) ** 0.2 if len(values) > 1024 else radius)


def pareto_density(values: Floats, points: int = 120) -> tuple[Floats, Floats]:
    """Even points from the least value to the greatest, and the density at each."""
    radius, least, greatest = pareto_radius(values), values.min(), values.max()
    # Mirroring about each end keeps the density from sagging there.
    below = 2 * least - values[values < least + radius]
    above = 2 * greatest - values[values > greatest - radius]
    padded = np.sort(np.concatenate([below, values, above]))
    grid = np.linspace(least, greatest, points)
    reach = max(radius, (grid[1] - grid[0]) / 2)  # No value may fall between two points.
    counts = padded.searchsorted(grid + reach, "right") - padded.searchsorted(grid - reach)
    return grid, counts / np.trapezoid(counts, grid)


def fitting_gaussian(values: Floats) -> tuple[float, float] | None:
    """A robust mean and standard deviation, unless the values are unlike a Gaussian's."""
    if stats.shapiro(values).pvalue < 0.05:
        return None
    deviation = min(values.std(ddof=1), stats.iqr(values) / 1.349)
    return (stats.trim_mean(values, 0.1), deviation) if deviation else None


def draw_mirrored(axes: Axes, samples: Sequence[Floats], colours: Sequence[str]) -> None:
    """One shape for each sample, at x = 0, 1, 2... Too few values are drawn as points."""
    for position, (sample, colour) in enumerate(zip(samples, colours, strict=True)):
        values = sample[np.isfinite(sample)]
        if not len(values):
            continue
        if _too_coarse(values):
            jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(values))
            axes.plot(position + jitter, values, ".", color=colour, alpha=0.6, markersize=5)
        else:
            _draw_shape(axes, position, values, colour)
        axes.plot(position + np.array([-0.2, 0.2]), [np.median(values)] * 2, color="black")
    axes.set_xlim(-0.6, len(samples) - 0.4)


def _too_coarse(values: Floats) -> bool:
    """A value that keeps recurring, such as a perfect score, would flatten the rest to a line."""
    _, counts = np.unique(values, return_counts=True)
    few = len(values) < _FEWEST_VALUES or len(counts) < _FEWEST_DISTINCT
    return few or counts.max() > len(values) / 3


def _draw_shape(axes: Axes, position: int, values: Floats, colour: str) -> None:
    grid, density = pareto_density(values)
    scale = _HALF_WIDTH / density.max()
    reach = density * scale
    axes.fill_betweenx(grid, position - reach, position + reach, color=colour, alpha=0.65, lw=0.5)
    if gaussian := fitting_gaussian(values):
        reach = stats.norm.pdf(grid, *gaussian) * scale
        axes.plot(position - reach, grid, position + reach, grid, color="magenta", linewidth=1)
