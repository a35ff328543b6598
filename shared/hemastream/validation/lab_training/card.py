"""The model card: what was learnt from whom, how well it did, and where it stops."""

from collections.abc import Sequence

from hemastream.labs.centres import centres_line, centres_on
from hemastream.labs.classifiers.subtypes import SUBTYPES
from hemastream.labs.model import LabModel
from hemastream.labs.training.cohort import FOLDS, TrainingCohort
from hemastream.labs.training.recipe import Recipe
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
    cutoffs = [["Cutoff", *SUBTYPES]] + [
        [name.replace("_", " "), *(f"{cutoff:.3f}" for cutoff in by_subtype)]
        for name, by_subtype in model.parts.cutoffs
    ]
    training = [*_learnt(cohort, recipe), centres_line(_centres(cohort, recipe)), *credits]
    return _TEMPLATE.format(
        hash=model.file_hash[:12],
        training="\n".join(f"- {line}" for line in training if line),
        method=f"{method}\n{IN_USE_CAVEAT}" if comparison.in_use else method,
        results="\n\n".join([_table(comparison.rows()), *comparison.warnings()]),
        cutoffs=_table(cutoffs),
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


def _centres(cohort: TrainingCohort, recipe: Recipe) -> list[str]:
    """What is kept from another model has learnt from that model's centres."""
    inherited = centres_on(recipe.kept.card) if recipe.controls is None else []
    return [*cohort.centres.tolist(), *inherited]


def _table(rows: list[list[str]]) -> str:
    headings, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *body))
