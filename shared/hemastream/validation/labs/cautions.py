"""What a reader must know before believing any figure."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from hemastream.arrays import Floats
from hemastream.labs.classifiers.subtypes import ADULT_COLUMNS, SUBTYPES
from hemastream.labs.classifiers.trees import Forest
from hemastream.labs.model import LabModel
from hemastream.labs.training.archive import same_centre, written_diagnoses
from hemastream.labs.values import QUANTITIES
from hemastream.tables import heading_key
from hemastream.validation.categories import NOT_GIVEN
from hemastream.validation.labs.cohort import FEWEST_TO_BOOTSTRAP, LabCohort
from hemastream.validation.metrics import FEWEST_IN_CLASS

_MANY_EXCLUDED = 0.2
_NEARBY = 15
_HIGHEST_CHANCE = 0.7
_DEVIATIONS = 4
_YES = {"true", "yes", "y", "1"}


def about_training(cohort: LabCohort, model: LabModel | None) -> Iterator[str]:
    """`model` is None if the probabilities came from elsewhere."""
    if model and _has_seen(model, cohort.scores.values[cohort.included]):
        yield (
            "NOT A VALIDATION: these patients look like the model's own training cohort, so every "
            "figure is too good. Evaluate patients whom the model has not seen."
        )
    elif model:
        yield from _about_centres(cohort, list(model.centres))
    for heading, column in zip(
        cohort.table.cells.headings, cohort.table.cells.columns, strict=True
    ):
        if "training" not in heading_key(heading):  # Such as `in_published_training`.
            continue
        if count := np.sum(cohort.included & [cell.casefold() in _YES for cell in column]):
            yield (
                f"Column '{heading}' marks {count:,} of these patients as training patients. "
                "For a model that learnt from them, the figures are too good."
            )


def _has_seen(model: LabModel, values: Floats) -> bool:
    """Whether these cleaned rows made up a good part of the subtype model's training cohort.

    A model holds no patient's row, but its trees split at values that training patients had.
    Patients whom it has seen therefore match those values exactly, far more often than chance
    allows.
    """
    trials = list(_trials(model.parts.adult.forest, values[:, ADULT_COLUMNS]))
    matched, chance = np.array(trials).reshape(-1, 2).T
    # Where nearly every value recurs, a match says nothing.
    informative = chance < _HIGHEST_CHANCE
    matched, chance = matched[informative], chance[informative]
    excess, variance = np.sum(matched - chance), np.sum(chance * (1 - chance))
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


def _about_centres(cohort: LabCohort, taught: list[str]) -> Iterator[str]:
    """A small part of a training cohort does not show in the values, so names must tell."""
    here = cohort.evaluated(cohort.groupings.get("centre", {NOT_GIVEN: cohort.included}))
    if shared := [name for name in taught if any(same_centre(name, own) for own in here)]:
        yield (
            f"MAY BE NO VALIDATION: the model learnt from patients of {', '.join(shared)}. "
            "Unless these are other patients, figures here are too good."
        )
    elif taught and NOT_GIVEN in here:
        yield (
            f"The model learnt from patients of {', '.join(taught)}. Without each patient's "
            "`centre` they cannot be ruled out here, and would make the figures too good."
        )


def about_patients(cohort: LabCohort) -> Iterator[str]:
    evaluated, rows = cohort.included.sum(), len(cohort.table) + len(cohort.table.faults)
    if evaluated < (1 - _MANY_EXCLUDED) * rows:
        yield f"Only {evaluated:,} of {rows:,} rows are evaluated: see who was left out."
    written = written_diagnoses(cohort.table)
    others = Counter(written[row] for row in np.flatnonzero(cohort.truth < 0) if written[row])
    if others:
        examples = ", ".join(f"'{text}' ({count:,})" for text, count in others.most_common(5))
        yield f"Diagnoses other than ALL, AML and APL are left out, such as {examples}."
    if evaluated < FEWEST_TO_BOOTSTRAP:
        yield f"With under {FEWEST_TO_BOOTSTRAP} patients, no AUROC has an interval."
    for index, subtype in enumerate(SUBTYPES):
        if (count := np.sum(cohort.truth[cohort.included] == index)) < FEWEST_IN_CLASS:
            yield f"{subtype} is not validated: that takes {FEWEST_IN_CLASS} patients, not {count}."
    lacking = defaultdict(list)
    for centre, names in cohort.unmeasured.items():
        lacking[", ".join(QUANTITIES[name].label for name in names)].append(centre)
    for tests, centres in lacking.items():
        yield f"Hardly any patient in {', '.join(centres)} has {tests}. They are evaluated without."
    yield from cohort.table.notes


def about_reassurance(cohort: LabCohort) -> Iterator[str]:
    missed = cohort.has_apl & (cohort.scores.apl == "unlikely")
    if missed.any():
        yield f"APL was called unlikely in {missed.sum()} who had it. The report gives their rows."
