"""One tube after gating: what the searches for abnormal cells and the plots read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from hemastream.arrays import Floats, Integers, Mask
from hemastream_schemas.overview import AbnormalPopulation, FindingKind, Lineage, TubeOverview


class Background(NamedTuple):
    """How the tube's own unstained lymphocytes look in one channel, in decades."""

    level: float
    spread: float
    cutoff: float
    """A cell above this is positive."""


@dataclass(frozen=True)
class GatedTube:
    """An even sample of a tube's leucocytes. Debris, doublets and dead cells are gone."""

    summary: TubeOverview
    rows: Integers
    """Where each cell is among the tube's events."""
    values: Mapping[str, Floats]
    """By channel, such as `CD19` or `CD4+CD20`. Stains are in decades, so that 1 more is ten
    times as bright, away from zero. `FSC` and `SSC` are linear, with the lymphocytes near 1."""
    backgrounds: Mapping[str, Background]
    """By stained channel."""
    masks: Mapping[Lineage, Mask]
    """Only the lineages that the tube can show. T, B and NK cells are also lymphocytes.
    Without CD45 or side scatter, the lymphocytes are only a reference and are not counted."""
    monocyte_region: Mask | None = None
    """By CD45 and side scatter alone, so with any large lymphocytes, such as hairy cells."""

    @property
    def name(self) -> str:
        return self.summary.tube

    def __len__(self) -> int:
        return len(self.rows)

    def channel(self, marker: str, lineage: Lineage | None = None) -> str | None:
        """The channel that shows a marker on the cells of a lineage, if there is one."""
        return channel_of(marker, self.backgrounds, lineage)

    def positive(self, channel: str) -> Mask:
        return self.values[channel] > self.backgrounds[channel].cutoff

    def markers(self, lineage: Lineage) -> dict[str, str]:
        """Every marker that can be read on a lineage's cells, with its channel."""
        named = (marker for channel in self.backgrounds for marker in channel.split("+"))
        return {m: channel for m in named if (channel := self.channel(m, lineage))}


@dataclass(frozen=True)
class Finding:
    population: AbnormalPopulation
    cells: Mapping[str, Mask]
    """By tube, for the tubes that show it."""


@dataclass(frozen=True)
class Search:
    """What one search for abnormal cells found, and how small a population it would have."""

    findings: tuple[Finding, ...] = ()
    detection_limits: Mapping[FindingKind, float] = field(default_factory=dict)


_ONLY_ON: dict[str, tuple[Lineage, ...]] = {
    **dict.fromkeys(("CD19", "CD20", "CD22", "CD79b", "Kappa", "Lambda", "IgM", "IgD"), ("B",)),
    **dict.fromkeys(("CD3", "CD4", "TCRgd", "TCRab"), ("T",)),
    **dict.fromkeys(("CD8", "CD56", "CD16", "CD7", "CD2"), ("T", "NK")),
    **dict.fromkeys(("CD14", "CD64"), ("monocytes",)),
}
"""Panels put two antibodies in a channel when no normal cell binds both."""


def channel_of(
    marker: str, channels: Mapping[str, object], lineage: Lineage | None = None
) -> str | None:
    """A shared channel shows a marker on a lineage that does not carry the other one."""
    if marker in channels:
        return marker
    for channel in channels:
        if "+" in channel and marker in (named := channel.split("+")):
            carried = [m for m in named if lineage in _ONLY_ON.get(m, (lineage,))]
            if lineage is None or carried == [marker]:
                return channel
    return None
