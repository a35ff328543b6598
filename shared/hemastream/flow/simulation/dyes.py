"""How much of each dye's light reaches the other dyes' detectors. The figures are approximate."""

import numpy as np
from numpy.typing import NDArray

# fmt: off
_SPILL = {
    "FITC": {"PE": 0.19, "ECD": 0.07, "PC5.5": 0.02, "PC7": 0.004, "KrOr": 0.03},
    "PE": {"FITC": 0.012, "ECD": 0.4, "PC5.5": 0.12, "PC7": 0.02, "KrOr": 0.01, "BV605": 0.07},
    "ECD": {"FITC": 0.003, "PE": 0.13, "PC5.5": 0.48, "PC7": 0.09, "APC": 0.004, "BV605": 0.12},
    "PC5.5": {"PE": 0.015, "ECD": 0.008, "PC7": 0.42, "APC": 0.03, "APCA700": 0.25,
              "APCA750": 0.07, "BV711": 0.3},
    "PC7": {"FITC": 0.002, "PE": 0.02, "ECD": 0.009, "PC5.5": 0.006, "APCA750": 0.08,
            "BV786": 0.07},
    "APC": {"PC5.5": 0.012, "PC7": 0.003, "APCA700": 0.3, "APCA750": 0.11},
    "APCA700": {"PC5.5": 0.02, "APC": 0.09, "APCA750": 0.33, "BV711": 0.04},
    "APCA750": {"PC5.5": 0.002, "PC7": 0.03, "APC": 0.16, "APCA700": 0.06, "BV786": 0.06},
    "PacBlue": {"KrOr": 0.14, "BV605": 0.01},
    "KrOr": {"FITC": 0.004, "PE": 0.002, "PacBlue": 0.04, "BV605": 0.35, "BV711": 0.06},
    "BV605": {"PE": 0.03, "ECD": 0.14, "PacBlue": 0.04, "BV711": 0.2, "BV786": 0.05},
    "BV711": {"PC5.5": 0.09, "APCA700": 0.25, "APCA750": 0.1, "PacBlue": 0.05, "BV786": 0.45},
    "BV786": {"PC7": 0.02, "APCA750": 0.08, "PacBlue": 0.06, "BV711": 0.03},
}
_SAME_DETECTOR = {
    "PE-CF594": "ECD", "PerCP-Cy5.5": "PC5.5", "PE-Cy7": "PC7", "APC-R700": "APCA700",
    "APC-H7": "APCA750", "V450": "PacBlue", "BV421": "PacBlue", "V500": "KrOr", "BV510": "KrOr",
}
# fmt: on


def spillover_between(dyes: tuple[str, ...]) -> NDArray[np.float64]:
    detectors = [_SAME_DETECTOR.get(dye, dye) for dye in dyes]
    matrix = np.array([[_SPILL[source].get(to, 0.0) for to in detectors] for source in detectors])
    np.fill_diagonal(matrix, 1)
    return matrix
