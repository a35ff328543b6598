"""Tells whether a model was trained on the very patients that are meant to test it.

A model holds no patient's row, but its trees split at values that training patients had. Patients
whom it has seen therefore match those values exactly, far more often than chance allows.
"""

from collections.abc import Iterator

import numpy as np

from hemastream.arrays import Floats, Mask
from hemastream.labs.classifiers.subtypes import ADULT_COLUMNS
from hemastream.labs.classifiers.trees import Forest
from hemastream.labs.model import LabModel
from hemastream.tables import Table, heading_key

_NEARBY = 15
_HIGHEST_CHANCE = 0.7
_DEVIATIONS = 4
_YES = {"true", "yes", "y", "1"}


def has_seen(model: LabModel, values: Floats) -> bool:
    """Whether these cleaned rows made up a good part of the subtype model's training cohort."""
    trials = list(_trials(model.parts.adult.forest, values[:, ADULT_COLUMNS]))
    matched, chance = np.array(trials).reshape(-1, 2).T
    # Where nearly every value recurs, a match says nothing.
    informative = chance < _HIGHEST_CHANCE
    excess, variance = (
        (matched - chance)[informative].sum(),
        (chance * (1 - chance))[informative].sum(),
    )
    return bool(excess > _DEVIATIONS * np.sqrt(variance + 1))


def _trials(forest: Forest, features: Floats) -> Iterator[tuple[bool, float]]:
    """For each split: has a patient its very value, and how likely is that by chance?"""
    split_on, thresholds = np.array(forest.feature), np.array(forest.number, np.float32)
    for feature, column in enumerate(features.T):
        ordered = np.sort(column[np.isfinite(column)].astype(np.float32))
        if len(ordered) < _NEARBY:
            continue
        # An unseen value recurs here about as often as these patients' values do (Good-Turing).
        recurs = ordered.searchsorted(ordered, "right") - ordered.searchsorted(ordered) > 1
        for threshold in np.unique(thresholds[split_on == feature]):
            place = int(ordered.searchsorted(threshold))
            nearby = recurs[max(0, place - _NEARBY) : place + _NEARBY]
            yield threshold in ordered[place : place + 1], float(nearby.mean())


def marked_as_training(cells: Table, rows: Mask) -> Iterator[tuple[str, int]]:
    """Columns such as `in_published_training`, and how many of these rows each marks."""
    for heading, column in zip(cells.headings, cells.columns, strict=True):
        if "training" in heading_key(heading):
            marked = rows & np.array([cell.casefold() in _YES for cell in column])
            if marked.any():
                yield heading, int(marked.sum())
