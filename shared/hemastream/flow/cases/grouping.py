"""Groups files that are given all at once into cases, as the stream would if they arrived."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property, partial
from pathlib import Path, PurePath

from hemastream.dates import possible_days
from hemastream.errors import InputError
from hemastream.flow.cases.identity import IdentityRules, identify
from hemastream.flow.cases.samples import case_id_of, number_samples
from hemastream.flow.fcs import read_keywords, read_tube
from hemastream.flow.fcs.keywords import Keywords
from hemastream.flow.tube import Tube, stains_of
from hemastream_schemas.base import Patient


@dataclass(frozen=True)
class LabelledCase:
    case_id: str
    diagnosis: str
    """As the manifest spells it; empty if unknown."""
    tube_names: tuple[str, ...]
    read: Callable[[], list[Tube]]
    """Reads the tubes afresh, in the order of `tube_names`."""
    files: tuple[Path, ...] = ()
    patient: Patient | None = None
    patients_named: tuple[Patient | None, ...] = ()
    """By each file, if the files' own ids made the case. Empty if somebody listed its tubes."""
    sample: int = 1
    """Which use of the case id it is."""
    identity_doubt: str = ""
    """Why the tubes may not all be from one sample."""


class FoundFile:
    """A file with its identity and times. Its events are not read until they are needed."""

    received_at = datetime.min.replace(tzinfo=UTC)  # They all arrive together.

    def __init__(self, source: Path | bytes, name: PurePath, rules: IdentityRules) -> None:
        self.source, self.name = source, name
        try:
            keywords = read_keywords(source)
        except InputError:
            keywords = Keywords()  # The fault is reported when its case is read.
        self.identity = identify(keywords, name, rules)
        self.acquired = keywords.acquired

    def read(self) -> Tube:
        return read_named(self.source, self.name)

    @cached_property
    def markers(self) -> frozenset[str]:
        try:
            return stains_of(self.read().description)
        except InputError:
            return frozenset()


def read_named(source: Path | bytes, name: PurePath) -> Tube:
    """A fault names the file."""
    try:
        return read_tube(source)
    except InputError as error:
        raise InputError(f"{name.name}: {error}") from error


def group_files(
    files: Iterable[FoundFile], join_days: float, typed_id: str = ""
) -> Iterator[LabelledCase]:
    """One case for each sample of each case id. A `typed_id` replaces the files' own ids.

    Within an id, the files count as arriving in the order in which they were measured.
    """
    by_id: dict[str, list[FoundFile]] = {}
    for file in files:
        by_id.setdefault(typed_id or file.identity.case_id, []).append(file)
    for case_id, sharing in by_id.items():
        sharing.sort(key=_when_measured)
        numbers = number_samples(((file, None) for file in sharing), join_days)
        for sample in sorted(set(numbers)):
            own = [file for file, number in zip(sharing, numbers, strict=True) if number == sample]
            yield _case(case_id, sample, own)


def _when_measured(file: FoundFile) -> tuple[tuple[date, ...], list[int]]:
    clock = re.findall(r"\d+(?=:)|(?<=:)\d+", file.acquired)
    return possible_days(file.acquired), [int(part) for part in clock]


def _case(case_id: str, sample: int, files: Sequence[FoundFile]) -> LabelledCase:
    named = tuple(file.identity.patient for file in files)
    patients = set(filter(None, named))
    own_ids = sorted({file.identity.case_id for file in files if not file.identity.made_up})
    doubt = (
        f"The files name different cases ({', '.join(own_ids)}) and were joined under the id that "
        "was typed. Check that they are all from one sample."
    )
    return LabelledCase(
        case_id_of(sample, case_id),
        diagnosis="",
        tube_names=tuple(str(position) for position in range(1, len(files) + 1)),
        read=partial(_read, files, patients),
        files=tuple(file.source for file in files if isinstance(file.source, Path)),
        patient=next(iter(patients)) if len(patients) == 1 else None,
        patients_named=named,
        sample=sample,
        identity_doubt=doubt if len(own_ids) > 1 else "",
    )


def _read(files: Sequence[FoundFile], patients: set[Patient]) -> list[Tube]:
    if len(patients) > 1:
        raise InputError("The files with this case id name different patients.")
    return [file.read() for file in files]
