"""What a reader must know before believing any figure."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from hemastream.labs.classifiers.subtypes import APL, SUBTYPES
from hemastream.labs.model import LabModel
from hemastream.labs.training.archive import same_centre, written_diagnoses
from hemastream.labs.values import QUANTITIES
from hemastream.validation.categories import NOT_GIVEN
from hemastream.validation.labs.cohort import FEWEST_TO_BOOTSTRAP, LabCohort
from hemastream.validation.labs.training_overlap import has_seen, marked_as_training
from hemastream.validation.metrics import FEWEST_IN_CLASS

_MANY_EXCLUDED = 0.2


def about_training(cohort: LabCohort, model: LabModel | None) -> Iterator[str]:
    """`model` is None if the probabilities came from elsewhere."""
    if model and has_seen(model, cohort.scores.values[cohort.included]):
        yield (
            "NOT A VALIDATION: these patients look like the model's own training cohort, so every "
            "figure is too good. Evaluate patients whom the model has not seen."
        )
    elif model:
        yield from _about_centres(cohort, list(model.centres))
    for heading, count in marked_as_training(cohort.table.cells, cohort.included):
        yield (
            f"Column '{heading}' marks {count:,} of these patients as training patients. "
            "For a model that learnt from them, the figures are too good."
        )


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
    missed = cohort.diagnosed & (cohort.truth == APL) & (cohort.scores.apl == "unlikely")
    if missed.any():
        yield f"APL was called unlikely in {missed.sum()} who had it. The report gives their rows."
