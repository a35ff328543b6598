"""Which rows of an archive count, in training as in validation."""

from collections.abc import Mapping, Sequence

import numpy as np

from hemastream.labs.table import LabTable
from hemastream.labs.values import Flags

CENTRE_HEADINGS = ("centre", "center", "site", "hospital", "institution")


def read_centres(table: LabTable) -> list[str]:
    """Each row's centre, whatever its letter case and spacing. Blank if unknown."""
    written = table.cells.column(*CENTRE_HEADINGS) or [""] * len(table)
    return [" ".join(text.split()).casefold() for text in written]


def repeated_ids(ids: Sequence[str], centres: Sequence[str], eligible: Flags) -> Flags:
    """Eligible rows after a patient's first. Two centres may each have a patient 1."""
    repeated = np.zeros(len(ids), dtype=bool)
    first: dict[tuple[str, str], int] = {}
    for row in np.flatnonzero(eligible).tolist():
        repeated[row] = first.setdefault((centres[row], ids[row]), row) != row
    return repeated


def exclude(rules: Mapping[str, Flags]) -> tuple[Flags, dict[str, Flags]]:
    """The rows that no rule excludes, and the others under the first reason that applies."""
    kept, exclusions = np.ones_like(next(iter(rules.values()))), {}
    for reason, applies in rules.items():
        exclusions[reason] = kept & applies
        kept &= ~applies
    return kept, exclusions
