"""Patients with a known leukaemia, and how to divide them for an honest test."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hemastream.arrays import Floats, Integers, Mask
from hemastream.errors import InputError
from hemastream.labs.classifiers.subtypes import ADULT_AGE, SUBTYPES, too_little_known
from hemastream.labs.intake.vocabulary.site import DEFAULT_SITE, Site
from hemastream.labs.scores import prepare
from hemastream.labs.table import LabTable, read_lab_table
from hemastream.labs.training.archive import (
    exclude,
    read_centres,
    read_subtypes,
    repeated_ids,
    written_diagnoses,
)
from hemastream.labs.values import COLUMNS, INDEX

FOLDS = 5
_FEWEST_CENTRES = 3
_FEWEST_LEFT = 50
_FEWEST_OF_A_SUBTYPE_LEFT = 10
_MOST_IMPOSSIBLE = 0.25


@dataclass(frozen=True)
class TrainingCohort:
    values: Floats
    """Rows under `values.COLUMNS`, as `scores.prepare` leaves them."""
    subtypes: Integers
    """Positions in `SUBTYPES`."""
    centres: NDArray[np.str_]
    """All the same if unknown."""

    def __len__(self) -> int:
        return len(self.values)

    def select(self, rows: Mask) -> Self:
        return type(self)(self.values[rows], self.subtypes[rows], self.centres[rows])

    @property
    def is_child(self) -> Mask:
        return self.values[:, INDEX["age"]] < ADULT_AGE

    @property
    def counts(self) -> Integers:
        return np.bincount(self.subtypes, minlength=len(SUBTYPES))

    def describe(self) -> str:
        return ", ".join(f"{n} {name}" for n, name in zip(self.counts, SUBTYPES, strict=True))

    def folds(self, learners: Mask) -> Integers:
        """Each patient's fold, such that the other folds hold enough `learners` of each subtype."""
        folds = self.folds_by_centre(learners)
        return self.mixed_folds(learners) if folds is None else folds

    def mixed_folds(self, learners: Mask) -> Integers:
        shuffled = np.random.default_rng(0).random(len(self))
        return np.lexsort((shuffled, self.subtypes, learners)).argsort() % FOLDS

    def folds_by_centre(self, learners: Mask) -> Integers | None:
        """None if the centres are too few, or one holds nearly all of a subtype."""
        _, centre, sizes = np.unique(self.centres, return_inverse=True, return_counts=True)
        folds = np.argsort(-sizes, kind="stable").argsort()[centre] % FOLDS
        fewest = np.minimum(self.select(learners).counts, _FEWEST_OF_A_SUBTYPE_LEFT)
        rests = (self.select(learners & (folds != fold)) for fold in set(folds))
        enough = all(len(rest) >= _FEWEST_LEFT and all(rest.counts >= fewest) for rest in rests)
        return folds if len(set(centre[learners])) >= _FEWEST_CENTRES and enough else None


def read_cohort(
    source: Path | bytes, site: Site = DEFAULT_SITE
) -> tuple[TrainingCohort, list[str]]:
    """A table with a `diagnosis` column, and a sentence for all that was left out of it."""
    table = read_lab_table(source, site)
    values, subtypes = prepare(table.values)[0], read_subtypes(table)
    centres = read_centres(table)
    others = Counter(np.array(written_diagnoses(table))[subtypes < 0].tolist())
    examples = ", ".join(f"'{text}'" for text, _ in others.most_common(3))
    kept, exclusions = exclude(
        {
            f"with another diagnosis, such as {examples}": subtypes < 0,
            # A patient on both sides of a split would flatter the test.
            "that repeat an earlier id": repeated_ids(table.ids, centres, subtypes >= 0),
            "with too few values": too_little_known(values),
        }
    )
    remarks = [*table.notes, *table.faults, *_impossible_values(table, values, "patients")]
    remarks += [
        f"Rows left out {reason}: {rows.sum()}."
        for reason, rows in exclusions.items()
        if rows.any()
    ]
    return TrainingCohort(values, subtypes, np.array(centres, dtype=str)).select(kept), remarks


def read_controls(source: Path | bytes, site: Site = DEFAULT_SITE) -> tuple[Floats, list[str]]:
    """Inpatients without leukaemia, and a sentence for all that was left out."""
    table = read_lab_table(source, site)
    values = prepare(table.values)[0]
    return values, [*table.notes, *table.faults, *_impossible_values(table, values, "controls")]


def _impossible_values(table: LabTable, cleaned: Floats, who: str) -> Iterator[str]:
    """A few are slips. Many are a wrong unit, and the model would learn to do without the test."""
    written = ~np.isnan(table.values)
    lost = (written & np.isnan(cleaned)).sum(axis=0)
    for name, count, total in zip(COLUMNS, lost, written.sum(axis=0), strict=True):
        if count > max(1, _MOST_IMPOSSIBLE * total):
            raise InputError(
                f"{name} is impossible in {count:,} of the {total:,} {who} who have it. "
                "Put the right unit in its heading, or remove the column."
            )
        if count:
            yield f"Impossible values of {name} left out of the {who}: {count:,}."
