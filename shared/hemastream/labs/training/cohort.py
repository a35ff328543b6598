"""Patients with a known leukaemia, and how to divide them for an honest test."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hemastream.errors import InputError
from hemastream.labs.intake.site import DEFAULT_SITE, Site
from hemastream.labs.scores import prepare
from hemastream.labs.subtypes import ADULT_AGE, ADULT_COLUMNS, SUBTYPES
from hemastream.labs.table import read_lab_table
from hemastream.labs.values import INDEX, Flags, Floats

Integers = NDArray[np.intp]

FOLDS = 5
_FEWEST_CENTRES = 3
_FEWEST_LEFT_TO_LEARN_FROM = 10
_FEWEST_VALUES = 4
_SPELLINGS = {
    "ALL": ("B-ALL", "T-ALL", "LAL"),
    "AML": ("LAM",),
    "APL": ("APML", "AML-M3", "M3", "LAP"),
}
_SUBTYPE_NAMED = {
    spelling: code for code, name in enumerate(SUBTYPES) for spelling in (name, *_SPELLINGS[name])
}


@dataclass(frozen=True)
class Cohort:
    values: Floats
    """Rows under `values.COLUMNS`, as `scores.prepare` leaves them."""
    subtypes: Integers
    """Positions in `SUBTYPES`."""
    centres: NDArray[np.str_]
    """All the same if unknown."""

    def __len__(self) -> int:
        return len(self.values)

    def select(self, rows: Flags) -> Self:
        return type(self)(self.values[rows], self.subtypes[rows], self.centres[rows])

    @property
    def is_child(self) -> Flags:
        return self.values[:, INDEX["age"]] < ADULT_AGE

    @property
    def counts(self) -> Integers:
        return np.bincount(self.subtypes, minlength=len(SUBTYPES))

    def describe(self) -> str:
        return ", ".join(f"{n} {name}" for n, name in zip(self.counts, SUBTYPES, strict=True))

    def folds(self) -> Integers:
        """Each patient's fold: whole centres if possible, else an even share of each subtype."""
        folds = self.folds_by_centre()
        if folds is None:
            shuffled = np.random.default_rng(0).random(len(self))
            return np.lexsort((shuffled, self.subtypes)).argsort() % FOLDS
        return folds

    def folds_by_centre(self) -> Integers | None:
        """None if the centres are too few, or one holds nearly all of a subtype."""
        _, centre, sizes = np.unique(self.centres, return_inverse=True, return_counts=True)
        folds = np.argsort(-sizes, kind="stable").argsort()[centre] % FOLDS
        fewest = np.minimum(self.counts, _FEWEST_LEFT_TO_LEARN_FROM)
        enough = all((self.select(folds != fold).counts >= fewest).all() for fold in set(folds))
        return folds if len(sizes) >= _FEWEST_CENTRES and enough else None


def read_cohort(source: Path | bytes, site: Site = DEFAULT_SITE) -> tuple[Cohort, list[str]]:
    """A table with a `diagnosis` column, and a sentence for all that was left out of it."""
    table = read_lab_table(source, site)
    diagnoses = table.cells.column("diagnosis", "class", "label", "subtype")
    if diagnoses is None:
        raise InputError(f"The table needs a `diagnosis` column with {', '.join(SUBTYPES)}.")
    centres = table.cells.column("site", "centre", "center", "hospital") or [""] * len(table)
    subtypes = np.array([_SUBTYPE_NAMED.get(text.upper(), -1) for text in diagnoses], dtype=int)
    values, _ = prepare(table.values)
    unlabelled = subtypes < 0
    sparse = (~np.isnan(values[:, ADULT_COLUMNS])).sum(axis=1) < _FEWEST_VALUES
    # A patient on both sides of a split would flatter the test.
    first_rows = {each: row for row, each in reversed(list(enumerate(zip(centres, table.ids))))}
    repeated = ~np.isin(np.arange(len(table)), list(first_rows.values()))
    others = Counter(diagnoses[row] for row in np.flatnonzero(unlabelled))
    examples = ", ".join(f"'{text}'" for text, _ in others.most_common(3))
    exclusions = {
        f"with another diagnosis, such as {examples}": unlabelled,
        f"with fewer than {_FEWEST_VALUES} of the model's values": sparse & ~unlabelled,
        "that repeat an earlier id": repeated & ~sparse & ~unlabelled,
    }
    remarks = [
        f"Rows left out {why}: {n}." for why, rows in exclusions.items() if (n := rows.sum())
    ]
    cohort = Cohort(values, subtypes, np.array([name.casefold() for name in centres], dtype=str))
    return cohort.select(~(unlabelled | sparse | repeated)), table.notes + table.faults + remarks


def read_controls(source: Path | bytes, site: Site = DEFAULT_SITE) -> tuple[Floats, list[str]]:
    """Inpatients without leukaemia, and a sentence for all that was left out."""
    table = read_lab_table(source, site)
    return prepare(table.values)[0], table.notes + table.faults
