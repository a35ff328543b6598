"""Tells T, B and NK cells apart by the markers that a tube has."""

from collections.abc import Mapping

from hemastream.arrays import Floats, Mask
from hemastream.flow.overview import parameters
from hemastream.flow.overview.backgrounds import stain_histogram
from hemastream.flow.overview.gated import Background, channel_of
from hemastream_schemas.overview import Lineage

_B_MARKERS = ("CD19", "CD20", "CD22", "CD79b")


def find_subsets(
    stains: Mapping[str, Floats],
    backgrounds: Mapping[str, Background],
    lymphocytes: Mask,
    larger: Mask,
) -> dict[Lineage, Mask]:
    """`larger` are the cells outside the lymphocyte gate that a lineage's marker may claim."""

    def stained(channel: str) -> Mask:
        values, background = stains[channel], backgrounds[channel]
        lineage = max(background.cutoff, background.level + 0.5)
        others = stain_histogram(values, larger)
        beyond = max(lineage, background.level + parameters.LINEAGE_STAIN)
        own = others.quantile(0.2)
        if own < beyond:
            beyond = others.valley(max(beyond, own + 0.5), max(beyond, own + 0.5) + 0.5)
        return (lymphocytes & (values > lineage)) | (larger & (values > beyond))

    masks: dict[Lineage, Mask] = {}
    if cd3 := channel_of("CD3", stains, "T"):
        masks["T"] = stained(cd3)
    for marker in _B_MARKERS:
        channel = channel_of(marker, stains, "B")
        if channel and channel != cd3:
            masks["B"] = stained(channel) & ~masks["T"] if cd3 else stained(channel)
            break
    named = (
        c for c in stains if c == "CD16+CD56" or c in (channel_of("CD56", stains, "NK"), "CD16")
    )
    if cd3 and (channels := list(named)):
        rest = lymphocytes & ~masks["T"] & ~masks.get("B", masks["T"])
        masks["NK"] = rest & False
        for channel in channels:
            masks["NK"] |= rest & (stains[channel] > backgrounds[channel].cutoff)
    return masks
