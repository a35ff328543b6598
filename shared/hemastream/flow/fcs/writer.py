"""Writes a tube as FCS 3.1."""

import io
from array import array
from collections.abc import Mapping

import flowio

from hemastream.flow.fcs.compensation import COMPENSATED_KEYWORD
from hemastream.flow.fcs.reader import SIMULATED_KEYWORD
from hemastream.flow.tube import Tube
from hemastream_schemas.tubes import TubeDescription


def tube_to_fcs(tube: Tube, keywords: Mapping[str, str] | None = None) -> bytes:
    """The tube's stored values as floats, which the standard requires to be linear."""
    description = tube.description
    if any(channel.log_decades for channel in description.channels):
        raise ValueError("Expand log-amplified channels before writing them as floats.")
    names = [channel.name.replace(",", " ") for channel in description.channels]
    pairs = {**description.keywords, **(keywords or {}), **_keywords(description, names)}
    file = io.BytesIO()
    flowio.create_fcs(
        file,
        array("f", tube.events.astype("f", copy=False).tobytes()),
        names,
        [channel.label for channel in description.channels],
        {key: value for key, value in pairs.items() if value},
    )
    return file.getvalue()


def _keywords(description: TubeDescription, names: list[str]) -> dict[str, str]:
    date, _, time = description.acquired.partition(" ")
    keywords = {
        "$CYT": description.instrument,
        "$DATE": date,
        "$BTIM": time,
        SIMULATED_KEYWORD: "TRUE" if description.simulated else "",
        COMPENSATED_KEYWORD: "TRUE" if description.compensation == "applied" else "",
    }
    for number, channel in enumerate(description.channels, start=1):
        keywords[f"$P{number}R"] = f"{channel.range:.0f}"
        keywords[f"$P{number}G"] = repr(channel.gain)
    if spillover := description.spillover:
        listed = [names[column] for column in spillover.channels]
        values = [repr(value) for row in spillover.matrix for value in row]
        keywords["$SPILLOVER"] = ",".join([str(len(listed)), *listed, *values])
    return keywords
