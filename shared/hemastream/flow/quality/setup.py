"""The stains and instruments that a tube was trained on, and how a file differs from them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from hemastream.flow.fcs.markers import detector_of, dye_of
from hemastream.flow.preparation.panel import PanelTube
from hemastream_schemas.base import Record
from hemastream_schemas.diagnoses import PanelChange
from hemastream_schemas.tubes import TubeDescription

_ENOUGH_FILES, _ENOUGH_PART = 8, 0.1
"""Judged: a setup was trained on if so many of the files, or this part of them, had it."""


class Stain(NamedTuple):
    marker: str
    dye: str
    detector: str


class Instrument(NamedTuple):
    name: str
    serial: str

    def __str__(self) -> str:
        return " ".join(filter(None, self))

    def may_be(self, other: "Instrument") -> bool:
        """What a file does not state cannot be compared."""
        pairs = zip(self, other, strict=True)
        return all(not (a and b) or a.casefold() == b.casefold() for a, b in pairs)


class Setup(Record):
    stains: tuple[Stain, ...]
    instruments: tuple[Instrument, ...]

    @classmethod
    def learn(cls, files: Sequence[TubeDescription]) -> "Setup":
        enough = min(_ENOUGH_FILES, _ENOUGH_PART * len(files))
        stains = Counter(stain for file in files for stain in _stains(file))
        instruments = Counter(filter(any, map(_instrument, files)))
        return cls(
            stains=sorted(each for each, count in stains.items() if count >= enough),
            instruments=sorted(each for each, count in instruments.items() if count >= enough),
        )


def find_changes(
    tube: PanelTube, setup: Setup | None, file: TubeDescription
) -> tuple[PanelChange, ...]:
    """Without a recorded setup only a lacking marker shows, and what may have replaced it."""
    changes = [PanelChange(kind="lacking", marker=marker) for marker in tube.lacking(file)]
    stains, instrument = _stains(file), _instrument(file)
    if setup and set(setup.stains).issuperset(stains):
        stains = []
    if stains and (setup or changes):
        changes += _changed_stains(stains, tube, setup.stains if setup else ())
    if setup and setup.instruments and not any(map(instrument.may_be, setup.instruments)):
        before = _either(map(str, setup.instruments))
        changes.append(PanelChange(kind="instrument", before=before, now=str(instrument)))
    return tuple(changes)


def describe_change(change: PanelChange) -> str:
    """A clause, such as `FMC7 is lacking`."""
    return {
        "lacking": "{marker} is lacking",
        "added": "{marker} is new",
        "dye": "{marker} has the dye {now}, not {before}",
        "detector": "{marker} is on detector {now}, not {before}",
        "instrument": "the instrument is {now}, not {before}",
    }[change.kind].format_map(dict(change))


def _changed_stains(
    stains: Sequence[Stain], tube: PanelTube, trained: Sequence[Stain]
) -> Iterator[PanelChange]:
    kinds: tuple[Literal["dye", "detector"], ...] = ("dye", "detector")
    for stain in stains:
        known = [each for each in trained if each.marker == stain.marker]
        if not known and stain.marker not in tube.markers:
            yield PanelChange(kind="added", marker=stain.marker)
        for kind in kinds:
            now, before = getattr(stain, kind), {getattr(each, kind) for each in known} - {""}
            if now and before and now not in before:
                yield PanelChange(kind=kind, marker=stain.marker, before=_either(before), now=now)
                break


def _either(names: Iterable[str]) -> str:
    return " or ".join(sorted(names))


def _stains(file: TubeDescription) -> list[Stain]:
    return [_stain(c.marker, c.label, c.name) for c in file.channels if c.role == "fluorescence"]


@lru_cache(maxsize=4096)
def _stain(marker: str, label: str, name: str) -> Stain:
    return Stain(marker, dye_of(label), detector_of(name))


def _instrument(file: TubeDescription) -> Instrument:
    return Instrument(" ".join(file.instrument.split()), file.keywords.get("$CYTSN", "").strip())
