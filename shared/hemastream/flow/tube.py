"""One tube in memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hemastream_schemas.tubes import TubeDescription


@dataclass(frozen=True)
class Tube:
    description: TubeDescription
    events: NDArray[np.float32]
    """Stored values, one row per event: not yet linearised, compensated or transformed."""


def stains_of(description: TubeDescription) -> frozenset[str]:
    """The fluorescence markers, which are the same for two runs of one tube."""
    return frozenset(each.marker for each in description.channels if each.role == "fluorescence")
