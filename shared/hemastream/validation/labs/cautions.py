"""What a reader must know before believing any figure."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from hemastream.labs.diagnoses import written_diagnoses
from hemastream.labs.model import LabModel
from hemastream.labs.subtypes import APL, SUBTYPES
from hemastream.labs.values import QUANTITIES
from hemastream.validation.labs.cohort import FEWEST_IN_CLASS, FEWEST_TO_BOOTSTRAP, Cohort
from hemastream.validation.labs.overlap import has_seen, marked_as_training

_MANY_EXCLUDED = 0.2


def about_training(cohort: Cohort, model: LabModel | None) -> Iterator[str]:
    """`model` is None if the probabilities came from elsewhere."""
    if model and has_seen(model, cohort.scores.values[cohort.included]):
        yield (
            "NOT A VALIDATION: these patients look like the model's own training cohort, so every "
            "figure is too good. Evaluate patients whom the model has not seen."
        )
    elif model and (named := _centres_on_card(cohort, model.card)):
        yield (
            f"The model's card names {', '.join(named)}. If it learnt from these patients, "
            "every figure is too good."
        )
    for heading, count in marked_as_training(cohort.table.cells, cohort.included):
        yield (
            f"Column '{heading}' marks {count:,} of these patients as training patients. "
            "For a model that learnt from them, the figures are too good."
        )


def _centres_on_card(cohort: Cohort, card: str) -> list[str]:
    return [
        centre
        for centre in cohort.groupings.get("centre", ())
        if len(centre) > 3 and re.search(rf"\b{re.escape(centre)}\b", card, re.IGNORECASE)
    ]


def about_patients(cohort: Cohort) -> Iterator[str]:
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
    for centre, names in cohort.unmeasured.items():
        listed = ", ".join(QUANTITIES[name].label for name in names)
        yield f"Hardly any patient in {centre} has {listed}. They are evaluated without."
    yield from cohort.table.notes


def about_reassurance(cohort: Cohort) -> Iterator[str]:
    missed = cohort.diagnosed & (cohort.truth == APL) & (cohort.scores.apl == "unlikely")
    if missed.any():
        yield f"APL was called unlikely in {missed.sum()} who had it. The report gives their rows."
