"""An archive's centres and diagnoses, and which rows count, in training as in validation."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hemastream.arrays import Mask
from hemastream.errors import InputError
from hemastream.labs.classifiers.subtypes import SUBTYPES
from hemastream.labs.table import LabTable
from hemastream.tables import heading_key

CENTRE_HEADINGS = ("centre", "center", "site", "hospital", "institution")


def read_centres(table: LabTable) -> list[str]:
    """Each row's centre, whatever its letter case and spacing. Blank if unknown."""
    written = table.cells.column(*CENTRE_HEADINGS) or [""] * len(table)
    return [" ".join(text.split()).casefold() for text in written]


def centre_names(centres: Iterable[str]) -> tuple[str, ...]:
    """As a model records them: sorted, once each, and without punctuation."""
    return tuple(sorted({" ".join(_words(centre)).title() for centre in centres} - {""}))


def same_centre(first: str, second: str) -> bool:
    """One name may be the fuller: "CHU de Lyon" is Lyon."""
    shorter, longer = sorted((set(_words(first)), set(_words(second))), key=len)
    return bool(shorter) and shorter <= longer


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def repeated_ids(ids: Sequence[str], centres: Sequence[str], eligible: Mask) -> Mask:
    """Eligible rows after a patient's first. Two centres may each have a patient 1."""
    repeated = np.zeros(len(ids), dtype=bool)
    first: dict[tuple[str, str], int] = {}
    for row in np.flatnonzero(eligible).tolist():
        repeated[row] = first.setdefault((centres[row], ids[row]), row) != row
    return repeated


def exclude(rules: Mapping[str, Mask]) -> tuple[Mask, dict[str, Mask]]:
    """The rows that no rule excludes, and the others under the first reason that applies."""
    kept, exclusions = np.ones_like(next(iter(rules.values()))), {}
    for reason, applies in rules.items():
        exclusions[reason] = kept & applies
        kept &= ~applies
    return kept, exclusions


_SPELLINGS = {
    "ALL": ("B-ALL", "T-ALL", "LAL", "acute lymphoblastic leukaemia"),
    "AML": ("LAM", "acute myeloid leukaemia"),
    "APL": ("APML", "AML-M3", "M3", "LAP", "acute promyelocytic leukaemia"),
}
_CODES = {
    heading_key(spelling): code
    for code, name in enumerate(SUBTYPES)
    for british in (name, *_SPELLINGS[name])
    for spelling in (british, british.replace("aem", "em"))
}


def written_diagnoses(table: LabTable) -> list[str]:
    written = table.cells.column("diagnosis", "class", "label", "subtype")
    if written is None:
        raise InputError(f"The table needs a `diagnosis` column with {', '.join(SUBTYPES)}.")
    return written


def read_subtypes(table: LabTable) -> NDArray[np.intp]:
    """Positions in `SUBTYPES`, and -1 for any other diagnosis."""
    written = written_diagnoses(table)
    codes = {text: _CODES.get(heading_key(text), -1) for text in set(written)}
    return np.array([codes[text] for text in written], int)
