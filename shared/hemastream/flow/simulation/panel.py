"""The simulated cytometer: its detectors, the stains of each tube, and the dyes' spillover."""

from functools import cache

import numpy as np

from hemastream_schemas.tubes import Channel

RANGE = 2**20
DYES = ("FITC", "PE", "ECD", "PC5.5", "PC7", "APC", "APCA750", "PacBlue", "KrOr")
EMPTY = "nix"
STAINS = {
    "1": ("FMC7", "CD10", "IgM", "CD79b", "CD20", "CD23", "CD19", "CD5", "CD45"),
    "2": ("Kappa", "Lambda", "CD38", "CD25", "CD11c", "CD103", "CD19", "CD22", "CD45"),
    "3": ("CD8", "CD4", "CD3", EMPTY, EMPTY, "CD56", "CD19", "HLA-DR", "CD45"),
}
TUBE_NAMES = tuple(STAINS)

SCATTER = slice(0, 2)
FLUORESCENCE = slice(2, 2 + len(DYES))
SIGNALS = slice(0, FLUORESCENCE.stop)
TIME = FLUORESCENCE.stop

SPILLOVER = np.array(
    [
        [1.000, 0.190, 0.070, 0.020, 0.004, 0.000, 0.000, 0.000, 0.030],
        [0.012, 1.000, 0.400, 0.120, 0.020, 0.000, 0.000, 0.000, 0.010],
        [0.003, 0.130, 1.000, 0.480, 0.090, 0.004, 0.000, 0.000, 0.000],
        [0.000, 0.015, 0.008, 1.000, 0.420, 0.030, 0.070, 0.000, 0.000],
        [0.002, 0.020, 0.009, 0.006, 1.000, 0.000, 0.080, 0.000, 0.000],
        [0.000, 0.000, 0.000, 0.012, 0.003, 1.000, 0.110, 0.000, 0.000],
        [0.000, 0.000, 0.000, 0.002, 0.030, 0.160, 1.000, 0.000, 0.000],
        [0.000, 0.000, 0.000, 0.000, 0.000, 0.000, 0.000, 1.000, 0.140],
        [0.004, 0.002, 0.000, 0.000, 0.000, 0.000, 0.000, 0.040, 1.000],
    ]
)


@cache
def channels_of(tube: str) -> tuple[Channel, ...]:
    stained = (
        Channel(
            name=f"FL{detector}-A",
            label=f"{marker}-{dye}",
            marker=f"FL{detector}-A" if marker == EMPTY else marker,
            role="unused" if marker == EMPTY else "fluorescence",
            range=RANGE,
        )
        for detector, (marker, dye) in enumerate(zip(STAINS[tube], DYES, strict=True), start=1)
    )
    return (
        Channel(name="FS-A", label="FS INT LIN", marker="FSC", role="scatter", range=RANGE),
        Channel(name="SS-A", label="SS INT LIN", marker="SSC", role="scatter", range=RANGE),
        *stained,
        Channel(name="TIME", label="TIME", marker="Time", role="time", range=RANGE),
    )
