"""Writes a tube as FCS 3.1."""

from collections.abc import Mapping

from hemastream.flow.tube import Tube
from hemastream_schemas.tubes import Channel, TubeDescription

SIMULATED_KEYWORD = "HEMASTREAM SIMULATED"
COMPENSATED_KEYWORD = "HEMASTREAM COMPENSATED"

_HEADER_BYTES = 58
_LARGEST_HEADER_OFFSET = 99_999_999


def tube_to_fcs(tube: Tube, keywords: Mapping[str, str] | None = None) -> bytes:
    """The tube's stored values as floats, which the standard requires to be linear."""
    description = tube.description
    if any(channel.log_decades for channel in description.channels):
        raise ValueError("Expand log-amplified channels before writing them as floats.")
    pairs = {**description.keywords, **(keywords or {}), **_keywords(description)}
    events = tube.events.astype("<f4", copy=False).tobytes()
    start = _HEADER_BYTES + len(_text(pairs, 0, 0))
    end = start + len(events) - 1
    in_header = (start, end) if end <= _LARGEST_HEADER_OFFSET else (0, 0)
    offsets = "".join(f"{offset:8}" for offset in (_HEADER_BYTES, start - 1, *in_header, 0, 0))
    no_checksum = b"00000000"
    return b"".join([b"FCS3.1    ", offsets.encode(), _text(pairs, start, end), events, no_checksum])


def _text(pairs: Mapping[str, str], start: int, end: int) -> bytes:
    offsets = {"$BEGINDATA": f"{start:012}", "$ENDDATA": f"{end:012}"}
    fields = (field for pair in {**pairs, **offsets}.items() if pair[1] for field in pair)
    # Readers disagree about escaped delimiters, so no field may hold one.
    return ("|" + "".join(field.replace("|", "/") + "|" for field in fields)).encode()


def _keywords(description: TubeDescription) -> dict[str, str]:
    date, _, time = description.acquired.partition(" ")
    keywords = {
        "$BEGINANALYSIS": "0",
        "$ENDANALYSIS": "0",
        "$BEGINSTEXT": "0",
        "$ENDSTEXT": "0",
        "$NEXTDATA": "0",
        "$BYTEORD": "1,2,3,4",
        "$DATATYPE": "F",
        "$MODE": "L",
        "$PAR": str(len(description.channels)),
        "$TOT": str(description.events),
        "$CYT": description.instrument,
        "$DATE": date,
        "$BTIM": time,
        "$SPILLOVER": _spillover(description),
        SIMULATED_KEYWORD: "TRUE" if description.simulated else "",
        COMPENSATED_KEYWORD: "TRUE" if description.compensation == "applied" else "",
    }
    for number, channel in enumerate(description.channels, start=1):
        keywords |= {f"$P{number}{key}": value for key, value in _parameter(channel).items()}
    return keywords


def _parameter(channel: Channel) -> dict[str, str]:
    return {
        "N": _name(channel),
        "S": channel.label,
        "B": "32",
        "E": "0,0",
        "R": f"{channel.range:.0f}",
        "G": "" if channel.gain == 1 else repr(channel.gain),
    }


def _name(channel: Channel) -> str:
    return channel.name.replace(",", " ")


def _spillover(description: TubeDescription) -> str:
    if description.compensation != "needed" or not description.spillover:
        return ""
    names = [_name(description.channels[column]) for column in description.spillover.channels]
    values = [repr(value) for row in description.spillover.matrix for value in row]
    return ",".join([str(len(names)), *names, *values])
