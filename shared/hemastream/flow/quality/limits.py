"""The parameters of quality control, each under its origin, and how a limit is learned."""

import numpy as np

from hemastream.arrays import Floats

# From the FlowXAI paper.
TILES_PER_SIDE = 3  # of the grid over each pair of markers

# By judgement, not measured.
FEWEST_EVENTS = 100  # in any tube
PART_OF_USUAL_EVENTS = 0.2  # fewer is a finding too
UNEVEN_FLOW = 2.5  # fold change of the event rate
DRIFT_IN_LEVELS = 4.0  # of a marker during the run
SATURATED = 0.05  # share of events at a marker's highest value
RUN_CHANCE = 0.001  # that a sound run exceeds a learned limit of the last three
QUANTILES = np.array([0.1, 0.25, 0.4, 0.55, 0.7])  # where brightness is compared
BRIGHTEST = 0.001  # share of events that must show a stain
BRIGHTNESS_FIT = (1e-4, 0.92)  # the chance and anchor of `upper_limit` for those quantiles
ORDINARY_GAIN = 1.3  # a fold change of gain that is no fault
SLACK_IN_LEVELS = (2, 12)  # the least and most that it may widen a limit
GAIN_IN_LEVELS = 7.0  # spread of the jitter on training tubes' gains
MOST_PATTERNS = 24  # of ordinary variation between tubes
TILE_NOISE = 0.012  # least spread of the square root of a tile's share
FOLDS = 3  # the limit is learned from held-out tubes
TYPICAL = 0.92  # share of training tubes that define the usual profile
STRANGENESS_CHANCE = 0.0005  # that a sound tube is called strange
DAMPING = 1.5  # how fast strangeness fades as a clone crowds out healthy cells


def upper_limit(values: Floats, chance: float, anchor: float = 0.8) -> Floats:
    """For each column, the value that a new case exceeds with this chance.

    The normal curve runs through the median and the `anchor` quantile, so a skewed measure gets
    the spread of the side that matters. Few cases give wide limits, by Student's t. A few bad
    files among the training cases cannot move the fit.
    """
    from scipy.special import ndtri, stdtrit

    median, far = np.quantile(values, [0.5, anchor], axis=0)
    # A quantile from one side carries about a third of the information in a standard deviation.
    freedom = max(len(values) // 3, 2)
    limit: Floats = median + (far - median) * stdtrit(freedom, 1 - chance) / ndtri(anchor)
    return limit
