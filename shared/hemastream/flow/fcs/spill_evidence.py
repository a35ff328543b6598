"""Tells from the events whether a file was saved compensated, with its matrix left in.

In raw data, the events brightest in a dye have at least its spill in every other detector. Once
compensated, they have next to nothing in the detectors of antigens that they lack.
"""

import numpy as np
from numpy.typing import NDArray

from hemastream.flow.linear import without_log_amplification
from hemastream.flow.tube import Tube

_SAMPLE = 1024
_BRIGHTEST = 16
_CLEAR_SPILL = 0.05
_NEXT_TO_NOTHING = 0.1


def is_compensated_already(tube: Tube) -> bool:
    spillover = tube.description.spillover
    if not spillover or len(tube.events) < 8 * _BRIGHTEST:
        return False
    sample = Tube(tube.description, tube.events[:: max(1, len(tube.events) // _SAMPLE)])
    gains = np.array([[channel.gain] for channel in tube.description.channels])
    with np.errstate(all="ignore"):
        observed = (without_log_amplification(sample).T / gains)[list(spillover.channels)]
        telling, lacking = _pairs(observed, np.array(spillover.matrix))
    # One mistyped entry, or one detector's changed gain, must not switch compensation off.
    widespread = min(lacking.any(axis=0).sum(), lacking.any(axis=1).sum()) >= 2
    return bool(lacking.sum() >= max(1, telling.sum() / 8 if widespread else telling.sum()))


def _pairs(
    observed: NDArray[np.float64], matrix: NDArray[np.float64]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """By detector and dye: where spill should stand out from the noise, and where it does not."""
    spill = (matrix - np.diag(matrix.diagonal())).T
    dyes = np.linalg.inv(matrix).T @ observed
    brightest = np.argpartition(dyes, -_BRIGHTEST, axis=1)[:, -_BRIGHTEST:]
    seen = observed[:, brightest]
    expected = spill[:, :, None] * np.take_along_axis(dyes, brightest, axis=1)
    noise = -np.partition(observed, _BRIGHTEST, axis=1)[:, [_BRIGHTEST]]
    telling = (spill >= _CLEAR_SPILL) & (expected.min(axis=2) > np.maximum(2 * noise, 0))
    return telling, telling & ((seen < _NEXT_TO_NOTHING * expected).sum(axis=2) >= 2)
