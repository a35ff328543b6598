"""A simulated panel: the stains of each tube, and the cytometer that measures them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hemastream.flow.fcs.markers import Signal, interpret_channels
from hemastream.flow.simulation.dyes import spillover_between
from hemastream_schemas.tubes import Channel

EMPTY = "nix"
VIABILITY = "Viability"
DISPLAY_RANGE = 4096
SCATTER = slice(0, 2)


@dataclass(frozen=True, eq=False)
class Panel:
    dyes: tuple[str, ...]
    stains: Mapping[str, tuple[str, ...]]
    """By tube, one for each dye. `CD8+Lambda` is two antibodies with the same dye."""
    instrument: str = "Simulator"
    numbered_detectors: bool = False
    """Whether channels are named as `FL1-A`, or after their dyes."""
    range: int = 2**18
    amplification: float = 0.5
    noise: float = 40.0
    scatter_gains: tuple[float, float] = (1.0, 1.0)
    brightness: Mapping[str, float] = field(default_factory=dict)
    """By dye, as a factor on specific staining alone."""
    doublets: tuple[float, float] = (0.01, 0.05)
    """The least and the greatest share of events."""
    height: bool = False
    """Whether FSC-H is recorded."""
    display_scale: bool = False
    minor_subsets: bool = True
    """Whether samples have the small normal subsets of `minor_subsets`."""

    @property
    def fluorescence(self) -> slice:
        return slice(SCATTER.stop, SCATTER.stop + len(self.dyes))

    @cached_property
    def spillover(self) -> NDArray[np.float64]:
        return spillover_between(self.dyes)

    def channels_of(self, tube: str) -> tuple[Channel, ...]:
        return self._channels[tube]

    @cached_property
    def _channels(self) -> dict[str, tuple[Channel, ...]]:
        """Markers and roles are the reader's, so that a tube and its file mean the same."""
        top = DISPLAY_RANGE if self.display_scale else self.range
        return {
            tube: tuple(
                Channel(name=s.name, label=s.label, marker=m.marker, role=m.role, range=top)
                for s, m in zip(signals, interpret_channels(signals), strict=True)
            )
            for tube, stains in self.stains.items()
            for signals in [self._signals(stains)]
        }

    def _signals(self, stains: tuple[str, ...]) -> tuple[Signal, ...]:
        pairs = list(zip(stains, self.dyes, strict=True))
        if self.numbered_detectors:
            stained = [Signal(f"FL{n}-A", "-".join(pair)) for n, pair in enumerate(pairs, start=1)]
            scatter = [Signal("FS-A", "FS INT LIN"), Signal("SS-A", "SS INT LIN")]
            time, height = Signal("TIME", "TIME"), Signal("FS-H", "FS PEAK LIN")
        else:
            stained = [Signal(f"{dye}-A", stain) for stain, dye in pairs]
            scatter = [Signal("FSC-A", ""), Signal("SSC-A", "")]
            time, height = Signal("Time", ""), Signal("FSC-H", "")
        return (*scatter, *stained, time, *[height] * self.height)
