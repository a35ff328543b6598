"""Works out what each channel measures, whatever its spelling, dye or position."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from hemastream_schemas.tubes import ChannelRole

_DYE = r"""(?:
    FITC | Per-?CP | PE | APC | ECD | RD1 | PC[ -]?\d(?:\.\d)? | Cy[ -]?\d(?:[.,-]?5)? | H7 | TR
  | Texas[ -]?Red | Pac(?:ific)?[ -]?(?:Blue?|Orange|[BO]) | P[BO] | Kr(?:ome)?[ -]?O(?:r|range)?
  | KO | AmCyan | (?:BD[ ])?Horizon | Fire | Dazzle | Vio(?:Blue|Green|let)?
  | (?:Alexa(?:[ ]?Fluor)?\W? | AF | Ax | AA | A | B[BVU]V? | Qdot | CF | eF(?:luor)? | SB | SNv
      | OC | R[BY] | Super[ ]?Bright | cFluor[ ]?[BRVYG]{0,3} | [BRVY]) [ -]? \d{3}
)(?:\d{3})?"""
_DETECTOR = r"(?: FL[ _-]?\d+ | (?:[BRVY]L?|YG|UV)\d{1,2} )"
_SIGNAL = r"(?: [AHW] | INT | PEAK | TOF | LIN | LOG | Area | Height | Width )"
_FLAGS = re.IGNORECASE | re.VERBOSE
_NOT_THE_STAIN = re.compile(
    rf"(?<![a-z0-9]) (?: (?:{_DYE}){{1,3}} | {_DETECTOR} | {_SIGNAL} | anti ) (?![a-z0-9])", _FLAGS
)
_DYE_IN_LABEL = re.compile(rf"(?<![a-z0-9]) (?:{_DYE}){{1,3}} (?![a-z0-9])", _FLAGS)
_DYE_SPELLINGS = (
    ("(BD)?HORIZON", ""),
    ("PAC(IFIC)?B(LUE?)?", "PB"),
    ("PAC(IFIC)?O(RANGE)?", "PO"),
    ("KR(OME)?O(RANGE|R)?", "KO"),
    ("PECY", "PC"),
    (r"(ALEXA(FLUOR)?|AF|AX)(?=\d)", "A"),
    (r"^AA(?=\d)", "APCA"),
)

_SPELLINGS = {
    "Kappa": r"(?:Ig[ -]?)?(?:kappa|κ) | Ig[ -]?K",
    "Lambda": r"(?:Ig[ -]?)?(?:lamb?da|λ) | Ig[ -]?L",
    "HLA-DR": r"HLA[ ._-]?DR",
    "FMC7": r"FMC[ ._-]?7",
    "TCRgd": r"TCR[ _-]?(?:g/?d|γ/?δ|gamma[ /-]?delta)",  # noqa: RUF001
    "TCRab": r"TCR[ _-]?(?:a/?b|α/?β|alpha[ /-]?beta)",  # noqa: RUF001
    "TdT": r"n?u?TdT",
    "MPO": r"MPO",
    **{f"Ig{heavy}": rf"Ig[ -]?{heavy}" for heavy in "MDGA"},
}
_ANTIGEN = re.compile(
    rf"""(?<![a-z0-9]) (?: (?P<inside>cyt?|ic?|c) | sm? | m | hu? )?? [ -]?
    (?: CD[ -]?(?P<number>\d+) (?P<suffix> [ -]?R[ABO] | [a-eLP] | (?<=11|79)[ ][a-c] )?
      | {" | ".join(f"(?P<named{i}>{form})" for i, form in enumerate(_SPELLINGS.values()))} )
    (?= $ | [^a-z0-9] | {_DYE} )""",
    _FLAGS,
)
_CD_LIST = re.compile(r"CD[ ]?\d+[a-e]? (?:[+/]\d{1,3}[a-e]?\b)+", _FLAGS)  # as in CD16+56
_BARE_NUMBER = re.compile(rf"^ (?=[1-3]?\d\d?[a-c]?[ _-]*{_DYE})", _FLAGS)  # as in 19-ECD
_BARE_CHAIN = re.compile(r"(?<![^/+])(?=[KL][/+]CD)|(?<=\d[/+])(?=[KL]\b)")  # as in K/CD8
_GREEK_CHAIN = re.compile(r"(?<=\d)[ -]?(?:(α|alpha)|β|beta)", re.IGNORECASE)  # noqa: RUF001
_SAME_ANTIBODY = {"CD8a": "CD8", "CD3e": "CD3"}
_ABBREVIATIONS = {"K": "Kappa", "KAP": "Kappa", "L": "Lambda", "LAM": "Lambda", "DR": "HLA-DR"}
_NO_STAIN = {"NIX", "EMPTY", "BLANK", "NONE", "NA", "UNUSED", "UNSTAINED", "LEER", "VIDE", "X"}

COMPENSATED_NAME = re.compile(r"^(?:(?:FJ)?Comp[ _-]+|<)|>$", re.IGNORECASE)
"""How analysis programs rename a channel that they export compensated."""

_LASER = r"(?: UV | IR | YG | [BRVY] | blue | violet | red | yellow | imaging | \d{3}(?:nm|/\d+)? )"
_SCATTER = re.compile(
    rf"""(?: (?: (?P<before>{_LASER}) [ _-]? )?
      (?: (?P<forward> FSC | Forward[ _-]?Scatter ) | SSC | Side[ _-]?Scatter )
      (?: [ _(-]* (?P<after>{_LASER}) \)? )? (?P<detector> [ _-]?\d\d? )?
    | (?P<short_forward>FS) | SS | BSC )
    (?: [ ._-]* {_SIGNAL} )* (?: [ ]? \( [FS]SC [^)]* \) )?""",
    _FLAGS,
)
"""As in `FS INT LIN`, `488-SSC-Area`, `VSSC1-A`, `SSC52-A` or `SSC (Violet)-A`."""
_USUAL_LASER = re.compile(r"b|blue|488.*|imaging", re.IGNORECASE)
_FROM_SCATTER = re.compile(
    rf"(?: (?<![a-z]) {_LASER}? [FS]SC | ^[FS]S ) (?![a-z]) | scatter | light.?loss", _FLAGS
)
"""What is computed from scattered light, as `Size (FSC)` is, and so is no stain."""
_HOUSEKEEPING = re.compile(
    r"time|event|hdr-|doublet|ratio|population|volume"
    r"|(?:^|[ _.-])(?:w|tof|width|ev)(?:$|[ _.-])",  # EV is the cell's electronic volume.
    re.IGNORECASE,
)
_NO_MEASUREMENT = re.compile("classification|index", re.IGNORECASE)
_SIGNAL_SUFFIX = re.compile(rf"(?:[ ._-]+{_SIGNAL}(?:LIN|LOG)?)+$", _FLAGS)
_HEIGHT = re.compile(r"[ ._-](?:H|PEAK|Height)\b", re.IGNORECASE)


def antigens_in(label: str) -> list[str]:
    """The well-known antigens that a text names, in their standard spelling."""
    label = _CD_LIST.sub(lambda found: re.sub("[+/]", "+CD", found[0]), label)
    names = {_standard_name(found) for found in _ANTIGEN.finditer(label)}
    return sorted(names, key=marker_order)


def marker_order(marker: str) -> str:
    """Sorts CD5 before CD19."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(4), marker)


def marker_of(label: str) -> str:
    """`cd 19-APC-A750` is `CD19`, and `IgK/CD56 PE` is `CD56+Kappa`. Empty if there is no stain."""
    label = _GREEK_CHAIN.sub(lambda found: "a" if found[1] else "b", label)
    if antigens := antigens_in(_BARE_CHAIN.sub("Ig", _BARE_NUMBER.sub("CD", label))):
        return "+".join(antigens)
    stain = re.sub(r"[\W_]", "", _NOT_THE_STAIN.sub(" ", label)).upper()
    return "" if stain in _NO_STAIN or stain.isdigit() else _ABBREVIATIONS.get(stain, stain)


def _standard_name(found: re.Match[str]) -> str:
    if found["number"]:
        suffix = (found["suffix"] or "").strip(" -").upper()
        name = f"CD{found['number']}{suffix.lower() if suffix in 'ABCDE' else suffix}"
        name = _SAME_ANTIBODY.get(name, name)
    else:
        name = next(name for i, name in enumerate(_SPELLINGS) if found[f"named{i}"])
    return f"cy{name}" if found["inside"] and name not in ("MPO", "TdT") else name


def dye_of(label: str) -> str:
    """The dye that a stain's label names, in one spelling: `CD5 Pacific Blue` has `PB`."""
    dye = "".join(found[0] for found in _DYE_IN_LABEL.finditer(label))
    dye = re.sub(r"[\W_]", "", dye).upper()
    for long, short in _DYE_SPELLINGS:
        dye = re.sub(long, short, dye)
    return dye


@lru_cache(maxsize=256)
def detector_of(name: str) -> str:
    """`FL1 INT LOG`, `FL1-A` and `FL1-H` are all signals of the detector `FL1`."""
    return re.sub(r"[\W_]", "", _SIGNAL_SUFFIX.sub("", COMPENSATED_NAME.sub("", name))).upper()


@lru_cache(maxsize=256)
def signal_of(name: str) -> str:
    """`H` for a pulse's height, `W` for its width or anything that is no signal, else `A`."""
    return "W" if _HOUSEKEEPING.search(name) else "H" if _HEIGHT.search(name) else "A"


def scatter_warning(markers: Iterable[str]) -> str:
    """A sentence if these markers lack forward or side scatter, and otherwise nothing."""
    present = set(markers)
    lacking = [side for name, side in (("FSC", "forward"), ("SSC", "side")) if name not in present]
    return f"No {' or '.join(lacking)} scatter was found among the channels." if lacking else ""


class Signal(NamedTuple):
    name: str
    label: str
    logarithmic: bool = False
    kind: str = ""
    """`$PnTYPE` and `$PnFEATURE`, with which FCS 3.2 says what the channel measures."""


@dataclass(frozen=True)
class Meaning:
    marker: str
    role: ChannelRole


@lru_cache(maxsize=256)
def interpret_channels(channels: tuple[Signal, ...]) -> tuple[Meaning, ...]:
    """The marker and role of each channel.

    One signal of each detector is used. Detectors without a stain are unused, unless no channel
    names a stain: then they are known by their own names.
    """
    names = [channel.name for channel in channels]
    meanings = [_interpret(channel) for channel in channels]
    chosen = _one_signal_per_detector(channels, meanings)
    if not any(m.marker for m in chosen.values() if m.role == "fluorescence"):
        chosen = {
            i: replace(m, marker=m.marker or detector_of(names[i])) for i, m in chosen.items()
        }
    uses = Counter(meaning.marker for meaning in chosen.values())
    for column, meaning in chosen.items():
        if meaning.marker and uses[meaning.marker] > 1:
            # Neither may pass for the marker, or the channels' order would decide which does.
            chosen[column] = replace(meaning, marker=f"{meaning.marker} ({names[column]})")
    return tuple(
        chosen[column] if column in chosen and chosen[column].marker else Meaning(name, "unused")
        for column, name in enumerate(names)
    )


def _interpret(channel: Signal) -> Meaning:
    name, label, kind = COMPENSATED_NAME.sub("", channel.name), channel.label, channel.kind
    if {name.upper(), kind.upper()} & {"TIME", "HDR-T"}:
        return Meaning("Time", "time")
    if "W" in (signal_of(name), signal_of(kind)) or _NO_MEASUREMENT.match(kind):
        return Meaning("", "unused")
    if scatter := next(filter(None, map(_SCATTER.fullmatch, (kind, name, label))), None):
        return Meaning(
            "FSC" if scatter["forward"] or scatter["short_forward"] else "SSC", "scatter"
        )
    if _FROM_SCATTER.search(name):
        return Meaning("", "unused")
    named = "+".join(antigens_in(name))
    return Meaning(marker_of(label) or named, "fluorescence")


def _one_signal_per_detector(
    channels: Sequence[Signal], meanings: Sequence[Meaning]
) -> dict[int, Meaning]:
    signals: dict[str, list[int]] = {}
    for column, ((name, *_), meaning) in enumerate(zip(channels, meanings, strict=True)):
        if meaning.role != "unused":
            detector = detector_of(name) if meaning.role == "fluorescence" else meaning.marker
            signals.setdefault(detector, []).append(column)

    def preference(column: int) -> tuple[bool, ...]:
        (name, _, logarithmic, kind), meaning = channels[column], meanings[column]
        suitable_scale = (logarithmic or "LOG" in name.upper()) == (meaning.role == "fluorescence")
        compensated = bool(COMPENSATED_NAME.search(name))
        is_area = signal_of(name) == signal_of(kind) == "A"
        return compensated, bool(meaning.marker), *_usual_scatter(name), suitable_scale, is_area

    chosen = {}
    for columns in signals.values():
        best = max(columns, key=preference)
        for column in columns:
            # Two stains under one detector's name are still two channels.
            if column == best or meanings[column].marker not in ("", meanings[best].marker):
                chosen[column] = meanings[column]
    return chosen


def _usual_scatter(name: str) -> tuple[bool, bool]:
    """Of several scatter detectors: whether it is the plain one, and whether the blue laser's."""
    found = _SCATTER.fullmatch(COMPENSATED_NAME.sub("", name))
    if found is None:
        return True, True
    laser = found["before"] or found["after"] or ""
    return not (laser or found["detector"]), not laser or bool(_USUAL_LASER.fullmatch(laser))
