"""Whether each marker is as bright as usual: finds missing antibodies, wrong stains and gains."""

from collections.abc import Sequence

import numpy as np

from hemastream.arrays import Floats, Mask, Stored
from hemastream.flow.preparation.events import Events
from hemastream.flow.preparation.panel import Scale
from hemastream.flow.quality import limits
from hemastream_schemas.base import Record


class Brightness(Record):
    """Limits by marker and landmark."""

    lowest: Stored
    highest: Stored

    @classmethod
    def learn(cls, landmarks: Floats, scales: Sequence[Scale]) -> "Brightness":
        usual = np.median(landmarks, axis=0)
        gained = [
            scale.level(scale.value(levels) * limits.ORDINARY_GAIN)
            for scale, levels in zip(scales, usual, strict=True)
        ]
        slack = np.abs(gained - usual).clip(*limits.SLACK_IN_LEVELS)
        lowest = -limits.upper_limit(-landmarks, *limits.BRIGHTNESS_FIT) - slack
        lowest[[scale.scatter for scale in scales], -1] = 0  # Scatter has no antibody to lack.
        return cls(
            lowest=lowest, highest=limits.upper_limit(landmarks, *limits.BRIGHTNESS_FIT) + slack
        )

    def judge(self, landmarks: Floats) -> tuple[Mask, Mask]:
        """For each marker: whether it is too dim, and whether too bright.

        A fault moves all cells, and so several quantiles; an unusual mixture of cells moves one.
        The brightest cells count only if too dim, since a clone may outshine any seen before.
        """
        under, over = landmarks < self.lowest, landmarks > self.highest
        return (under[:, :-1].sum(axis=1) > 1) | under[:, -1], over[:, :-1].sum(axis=1) > 1


def find_landmarks(outside: Events, everything: Events) -> Floats:
    """By marker: quantiles of the events outside the gate, then the bright end of all events."""
    # A large clone crowds out the healthy cells of its kind, so fewer must do to show a stain.
    brightest = np.array([1 - limits.BRIGHTEST * float(outside.weights.sum()) ** 3])
    return np.hstack(
        [outside.quantiles(limits.QUANTILES), everything.quantiles(brightest)], dtype=float
    )
