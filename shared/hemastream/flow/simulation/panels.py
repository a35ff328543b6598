"""The panels that can be simulated."""

from dataclasses import replace

from hemastream.errors import InputError
from hemastream.flow.simulation.held_back import HELD_BACK
from hemastream.flow.simulation.panel import EMPTY, VIABILITY, Panel

DEFAULT_PANEL = "flowxai"

_FLOWXAI = Panel(
    dyes=("FITC", "PE", "ECD", "PC5.5", "PC7", "APC", "APCA750", "PacBlue", "KrOr"),
    stains={
        "1": ("FMC7", "CD10", "IgM", "CD79b", "CD20", "CD23", "CD19", "CD5", "CD45"),
        "2": ("Kappa", "Lambda", "CD38", "CD25", "CD11c", "CD103", "CD19", "CD22", "CD45"),
        "3": ("CD8", "CD4", "CD3", EMPTY, EMPTY, "CD56", "CD19", "HLA-DR", "CD45"),
    },
    numbered_detectors=True,
    range=2**20,
    amplification=1.0,
    noise=90.0,
    doublets=(0.002, 0.015),
    minor_subsets=False,
)
TUBE_NAMES = tuple(_FLOWXAI.stains)

# fmt: off
_TEN_COLOUR = Panel(
    dyes=("FITC", "PE", "ECD", "PC5.5", "PC7", "APC", "APCA700", "APCA750", "PacBlue", "KrOr"),
    stains={
        "1": ("Kappa", "Lambda", "CD10", "CD5", "CD200", "CD23", "CD38", "CD20", "CD19", "CD45"),
        "2": ("TCRgd", "CD4", "CD34", "CD56", VIABILITY, "CD7", "CD8", "CD3", "CD5", "CD45"),
    },
    instrument="Simulator ten-colour", numbered_detectors=True, height=True,
    range=2**20, amplification=1.4, noise=110.0, scatter_gains=(1.1, 0.9),
    brightness={"FITC": 0.8, "PE": 1.5, "PC7": 1.3, "APCA750": 0.7, "PacBlue": 0.7},
)
# EuroFlow's lymphoid screening tube: van Dongen et al., Leukemia 2012;26:1908.
_LST = Panel(
    dyes=("V450", "V500", "FITC", "PE", "PerCP-Cy5.5", "PE-Cy7", "APC", "APC-H7"),
    stains={
        "1": ("CD20+CD4", "CD45", "CD8+Lambda", "CD56+Kappa", "CD5", "CD19+TCRgd", "CD3", "CD38"),
    },
    instrument="Simulator eight-colour", height=True, scatter_gains=(0.8, 0.8),
    brightness={"V500": 0.4, "PE": 1.4, "PE-Cy7": 1.5, "APC": 2.0, "APC-H7": 0.5},
)
# fmt: on

PANELS = {
    DEFAULT_PANEL: _FLOWXAI,
    "flowxai-cd200": replace(
        _FLOWXAI, stains={**_FLOWXAI.stains, "1": ("CD200", *_FLOWXAI.stains["1"][1:])}
    ),
    "flowxai-new-dye": replace(
        _FLOWXAI,
        dyes=tuple("BV421" if dye == "PacBlue" else dye for dye in _FLOWXAI.dyes),
        brightness={"BV421": 3.0},
    ),
    "flowxai-new-instrument": replace(
        _FLOWXAI,
        instrument="Simulator II",
        amplification=1.8,
        noise=130.0,
        scatter_gains=(1.2, 0.8),
        brightness={"FITC": 0.7, "ECD": 1.3, "PC7": 1.6, "APC": 0.7, "APCA750": 1.5, "KrOr": 0.7},
    ),
    "ten-colour": _TEN_COLOUR,
    "ten-colour-display": replace(_TEN_COLOUR, display_scale=True),
    "lst": _LST,
    "lst-display": replace(_LST, display_scale=True, height=False),
    **HELD_BACK,
}


def panel_named(name: str) -> Panel:
    if name not in PANELS:
        raise InputError(f"Cannot simulate the panel {name!r}: choose from {', '.join(PANELS)}.")
    return PANELS[name]
