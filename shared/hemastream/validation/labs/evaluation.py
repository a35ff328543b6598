"""Puts the study's analyses together as one report."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from hemastream.arrays import Floats
from hemastream.errors import InputError
from hemastream.labs.classifiers.subtypes import SUBTYPES
from hemastream.labs.model import LabModel
from hemastream.labs.table import LabTable
from hemastream.progress import Progress, silent
from hemastream.validation.labs import cautions, report_sections
from hemastream.validation.labs.analyses import alerting, distributions, performance
from hemastream.validation.labs.analyses.performance import EVERYONE
from hemastream.validation.labs.cohort import MAX_MISSING, LabCohort, assemble
from hemastream.validation.metrics import RESAMPLES
from hemastream.validation.report import ValidationReport, estimate_in


def evaluate(
    table: LabTable,
    model: LabModel,
    *,
    by: Sequence[str] = (),
    controls: LabTable | None = None,
    probabilities: Floats | None = None,
    max_missing: float | None = None,
    seed: int = 0,
    sources: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> ValidationReport:
    """Validate a model on patients with a `diagnosis`, which plays no part in scoring.

    Given `probabilities` replace the model's. Whoever computed them has already chosen whom to
    score, so the rule on missing values then applies only if `max_missing` is set.
    """
    if not len(table):
        raise InputError(" ".join(["The table has no patients.", *table.faults[:1]]))
    own = probabilities is None
    if controls is not None and not (own and len(controls)):
        raise InputError("Controls need at least one row, and cannot go with given probabilities.")
    if max_missing is None:
        max_missing = MAX_MISSING if own else 1
    cohort = assemble(table, model, probabilities, by, max_missing)
    excluded = {report_sections.UNREADABLE: len(table.faults)}
    excluded |= {reason: int(rows.sum()) for reason, rows in cohort.exclusions.items()}
    if not cohort.included.any():
        reasons = "; ".join(f"{reason}: {count}" for reason, count in excluded.items() if count)
        raise InputError(f"No patient can be evaluated ({reasons}).")
    control_scores = model.score(controls.values) if controls else None
    partial = alerting.on_partial_panels(cohort, control_scores, model) if own else pd.DataFrame()
    measures = _measures(cohort, seed, progress)
    usual = model.parts.quantiles or LabModel.bundled().parts.quantiles
    values = distributions.distributions(cohort, usual["all"])

    parts = {
        "Patients": report_sections.about_patients(cohort, controls),
        "Subtypes": report_sections.about_subtypes(cohort, measures, seed),
        "APL alerts": report_sections.about_alerts(cohort, control_scores, partial) if own else (),
        "Cutoffs and gate": report_sections.about_filters(cohort, model.parts.cutoffs, seed),
        "Groups": report_sections.about_groups(cohort, measures),
        "Values": report_sections.about_values(cohort, values, model if own else None),
    }
    sections = {}
    for done, (title, part) in enumerate(parts.items(), start=1):
        if part:
            sections[title] = list(part)
        progress("Drawing figures", done, len(parts))
    warnings = [
        *cautions.about_training(cohort, model if own else None),
        *distributions.unit_warnings(values),
        *cautions.about_patients(cohort),
        *(cautions.about_reassurance(cohort) if own else ()),
    ]
    summary = {
        "auroc": _aurocs(measures[: len(SUBTYPES)]),
        "by": _aurocs_by_group(measures[len(SUBTYPES) :]),
        "partial_panels": partial.to_dict("records"),
        "patients": int(cohort.included.sum()),
        "excluded": {reason: count for reason, count in excluded.items() if count},
        "model": model.hash if own else None,
    }
    facts = {
        **(sources or {}),
        "Evaluated": f"{cohort.included.sum():,} patients; {sum(excluded.values()):,} left out",
        "Model": model.hash + ("" if own else ", for the cutoffs, gate and usual values only"),
        "Intervals": f"95%. AUROC: {RESAMPLES:,} bootstrap resamples, seed {seed}. Shares: Wilson.",
    }
    if not model.parts.quantiles:
        facts["Training cohort"] = (
            "This model does not describe its own: the bundled model's is shown."
        )
    return ValidationReport(
        "Validation of the blood-test model", facts, summary, sections, warnings
    )


def _measures(cohort: LabCohort, seed: int, progress: Progress) -> pd.DataFrame:
    """Everyone first, then each group."""
    divisions = [("overall", {EVERYONE: cohort.included}), *cohort.groupings.items()]
    tables = []
    for done, (grouping, groups) in enumerate(divisions, start=1):
        tables.append(performance.measures(cohort, cohort.evaluated(groups), seed))
        tables[-1].insert(0, "grouping", grouping)
        progress("Bootstrapping", done, len(divisions))
    return pd.concat(tables, ignore_index=True)


def _aurocs(rows: pd.DataFrame) -> dict[str, dict[str, Any]]:
    return {
        row["subtype"]: estimate_in(row, "auroc")
        | {"patients": row["with_subtype"], "remark": row["remark"]}
        for row in rows.to_dict("records")
    }


def _aurocs_by_group(measures: pd.DataFrame) -> dict[Any, dict[Any, object]]:
    return {
        grouping: {group: _aurocs(rows) for group, rows in part.groupby("group", sort=False)}
        for grouping, part in measures.groupby("grouping", sort=False)
    }
