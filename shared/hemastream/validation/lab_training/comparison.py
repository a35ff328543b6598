"""A recipe's held-out results, beside those of the model in use on the same patients."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from hemastream.arrays import Floats
from hemastream.labs.classifiers.subtypes import APL, SUBTYPES
from hemastream.labs.scores import Scores
from hemastream.labs.training.cohort import TrainingCohort
from hemastream.labs.training.recipe import HeldOut, Recipe, cross_validate
from hemastream.labs.training.variants import Tally, tallies, without_coagulation
from hemastream.progress import Progress, silent
from hemastream.validation.metrics import Estimate, auroc, proportion

Scorer = Callable[[Floats], Scores | HeldOut]


@dataclass(frozen=True)
class Performance:
    auroc: dict[str, Estimate]
    """By subtype, before any gate."""
    shares: dict[str, Estimate]
    """By what is counted."""
    partial: list[Tally] = field(default_factory=list)

    def count(self, partial: Iterable[Tally]) -> None:
        for tally in partial:
            self.partial.append(tally)
            self.shares[f"{tally.panel.capitalize()}: {tally.counted}"] = proportion(tally.flags)

    def as_json(self) -> dict[str, object]:
        return {
            part: {name: estimate._asdict() for name, estimate in estimates.items()}
            for part, estimates in (("auroc", self.auroc), ("shares", self.shares))
        }


@dataclass(frozen=True)
class Comparison:
    by_centre: bool
    new: Performance
    in_use: Performance | None

    def as_json(self) -> dict[str, object]:
        in_use = self.in_use.as_json() if self.in_use else None
        whole = {"format_version": 1, "by_centre": self.by_centre, "in_use": in_use}
        return self.new.as_json() | whole | {"warnings": list(self.warnings())}

    def warnings(self) -> Iterator[str]:
        """On partial panels: any loss of APL, and a rise among controls beyond chance."""
        if not self.in_use:
            return
        for new, old in zip(self.new.partial, self.in_use.partial, strict=True):
            fewer = new.flags.sum() < old.flags.sum()
            more = proportion(new.flags).low > old.flags.mean()
            if fewer if new.is_apl else more:
                yield (
                    f"Worse than the model in use on the panel '{new.panel}': "
                    f"{new.flags.sum():,} of {len(new.flags):,} {new.counted}, "
                    f"against {old.flags.sum():,}."
                )

    def rows(self) -> list[list[str]]:
        """A table for people, headings first."""
        columns = {"New, held out": self.new, "In use": self.in_use}
        shown = {heading: each for heading, each in columns.items() if each}
        rows = [["Measure (95% interval)", *shown]]
        for name in self.new.auroc:
            rows.append([f"AUROC, {name}", *(_cell(p.auroc[name], ".3f") for p in shown.values())])
        for name in self.new.shares:
            style = ".2%" if "controls" in name else ".1%"
            rows.append([name, *(_cell(p.shares[name], style) for p in shown.values())])
        return rows


def compare(cohort: TrainingCohort, recipe: Recipe, progress: Progress = silent) -> Comparison:
    """Cross-validate the recipe, and score the same patients with its `base`."""
    held_out, base = cross_validate(cohort, recipe, progress), recipe.base
    return Comparison(
        held_out.by_centre,
        new=_performance(cohort, recipe, held_out.score_patients, held_out.score_controls),
        in_use=_performance(cohort, recipe, base.score, base.score) if base else None,
    )


def _performance(
    cohort: TrainingCohort, recipe: Recipe, patients: Scorer, controls: Scorer
) -> Performance:
    measure = _of_children if recipe.paediatric else _of_adults
    performance, is_apl = measure(cohort, patients(cohort.values)), cohort.subtypes == APL
    if not recipe.paediatric:
        apl = tallies(lambda rows: patients(rows).action[is_apl], cohort.values, is_apl=True)
        performance.count(apl)
    if recipe.controls is not None:
        alerted = controls(recipe.controls).action == "apl_alert"
        ordered = controls(without_coagulation(recipe.controls)).action == "order_coagulation"
        performance.shares["Alerts among controls"] = proportion(alerted)
        performance.shares["Coagulation ordered among controls"] = proportion(ordered)
        performance.count(
            tallies(lambda rows: controls(rows).action, recipe.controls, is_apl=False)
        )
    return performance


def _of_adults(cohort: TrainingCohort, scores: Scores | HeldOut) -> Performance:
    """Alerts are counted at every age, since that is how they are raised."""
    is_apl, alerted = cohort.subtypes == APL, scores.action == "apl_alert"
    adult, outlier = ~cohort.is_child, scores.outlier
    wrong = scores.probabilities.argmax(axis=1) != cohort.subtypes
    shares = {
        "APL that alert": alerted[is_apl],
        "Other leukaemias that alert": alerted[~is_apl],
        "Adults set aside by the gate": outlier[adult],
        "Wrong subtype if set aside": wrong[adult & outlier],
        "Wrong subtype otherwise": wrong[adult & ~outlier],
    }
    return Performance(
        _aurocs(cohort, scores.probabilities),
        {name: proportion(flags) for name, flags in shares.items()},
    )


def _of_children(cohort: TrainingCohort, scores: Scores | HeldOut) -> Performance:
    """A model without a paediatric part answers with its adult one."""
    opinion = np.where(np.isnan(scores.paediatric), scores.probabilities, scores.paediatric)
    children, opinion = cohort.select(cohort.is_child), opinion[cohort.is_child]
    wrong = opinion.argmax(axis=1) != children.subtypes
    return Performance(_aurocs(children, opinion), {"Wrong subtype": proportion(wrong)})


def _aurocs(cohort: TrainingCohort, probabilities: Floats) -> dict[str, Estimate]:
    return {
        name: auroc(cohort.subtypes == code, probabilities[:, code])
        for code, name in enumerate(SUBTYPES)
    }


def _cell(estimate: Estimate, style: str) -> str:
    value, low, high = estimate
    return "no patients" if np.isnan(value) else f"{value:{style}} ({low:{style}}–{high:{style}})"
