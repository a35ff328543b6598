"""The model card: what was learnt from whom, how well it did, and where it stops."""

from collections.abc import Sequence

from hemastream.labs.classifiers.subtypes import SUBTYPES
from hemastream.labs.model import LabModel
from hemastream.labs.training.cohort import FOLDS, TrainingCohort
from hemastream.labs.training.recipe import Recipe
from hemastream.presentation.text import markdown_table
from hemastream.validation.lab_training.comparison import Comparison

IN_USE_CAVEAT = (
    "If the model in use was trained on some of these patients, its column is too good, "
    "and so are the alerts of a screen that is kept from it."
)

_TEMPLATE = """\
# Lab model {hash}

It estimates the subtype of an acute leukaemia from routine blood results, and alerts on APL.
What was trained here holds no patient's row.

## Training

{training}

## Held-out results

{method}

{results}

## Cutoffs

{cutoffs}

An alert is raised from a score of {thresholds.alert:g}. A blood count looks like leukaemia from a
screen score of {thresholds.leukaemia:g}.

## Limits

- The subtype probabilities assume that the patient has acute leukaemia.
- No alert is no proof: APL with normal coagulation can be missed.
- Chemotherapy, liver failure and other causes of DIC can raise alerts.
- The clinical rules stand under every model, and count in the actions above.
- Validate it on your own patients with `hemastream labs evaluate` before you rely on it.
"""


def write_card(
    model: LabModel,
    cohort: TrainingCohort,
    recipe: Recipe,
    comparison: Comparison,
    credits: Sequence[str],
) -> str:
    unit = "Each centre" if comparison.by_centre else f"Each of {FOLDS} folds of the patients"
    method = f"{unit} was scored by the whole recipe, thresholds included, trained without it."
    cutoffs = [
        [name.replace("_", " "), *(f"{cutoff:.3f}" for cutoff in by_subtype)]
        for name, by_subtype in model.parts.cutoffs
    ]
    centres = f"Centres: {', '.join(model.centres)}." if model.centres else ""
    training = [*_learnt(cohort, recipe), centres, *credits]
    headings, *rows = comparison.rows()
    return _TEMPLATE.format(
        hash=model.file_hash[:12],
        training="\n".join(f"- {line}" for line in training if line),
        method=f"{method}\n{IN_USE_CAVEAT}" if comparison.in_use else method,
        results="\n\n".join([markdown_table(headings, rows), *comparison.warnings()]),
        cutoffs=markdown_table(["Cutoff", *SUBTYPES], cutoffs),
        thresholds=model.thresholds,
    )


def _learnt(cohort: TrainingCohort, recipe: Recipe) -> list[str]:
    learners = cohort.select(cohort.is_child == recipe.paediatric)
    who = f"({learners.describe()})"
    adult = f"Subtype model and gate: {len(learners):,} adults {who}."
    if recipe.controls is not None:
        controls = f"{len(recipe.controls):,} controls"
        return [adult, f"Screen: {len(cohort):,} patients of all ages, and {controls}."]
    kept = f"kept from model {recipe.kept.file_hash[:12]}"
    if recipe.paediatric:
        return [f"Paediatric model: {len(learners):,} children {who}.", f"All else: {kept}."]
    return [adult, f"Screen: {kept}."]
