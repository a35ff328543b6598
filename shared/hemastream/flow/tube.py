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
