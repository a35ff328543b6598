"""The reasons why a diagnosis is not trusted more, and the sentence for each."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

_POPULATION = "In tube {tube}, a population set apart by {markers} ({percent}% of events)"


class Reason(Enum):
    UNLIKE_CONTROLS = _POPULATION + " is far fuller than in the controls."
    UNLIKE_ANY_CASE = _POPULATION + " is far fuller than in any training case."
    UNLIKE_CLASS = "The abnormal cells are unlike the trained {label} cases in {markers}."
    MISSING_TUBE = "Tube {tube} is missing."
    ATYPICAL_TUBE = "Tube {tube} is atypical."
    CHANGED_SETUP = (
        "The setup differs from that in training: {label}. "
        "No result is confident until the model is adapted."
    )
    BLIND_TUBE = "Without {markers}, tube {tube} cannot rule out an abnormal population."
    OVERRULED = (
        "The experts know no such cells and favoured a normal result. "
        "The diagnosis is only the nearest trained disease."
    )
    FEW_CASES = "Too few training cases were surely and rightly called {label}."
    MAY_BE_ABNORMAL = "An abnormal population is not ruled out."
    MAY_BE_NORMAL = "A normal result is not ruled out."
    MAY_BE_OTHER_CLASS = "{label} is not ruled out."


@dataclass(frozen=True)
class Doubt:
    reason: Reason
    tube: str = ""
    label: str = ""
    markers: tuple[str, ...] = ()
    share_of_events: float = 0

    @property
    def sentence(self) -> str:
        percent = np.format_float_positional(
            100 * self.share_of_events, precision=2, fractional=False, trim="-"
        )
        return self.reason.value.format(
            tube=self.tube, label=self.label, markers=", ".join(self.markers), percent=percent
        )
