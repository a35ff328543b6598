"""Puts the study's analyses together as one report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from hemastream.errors import InputError
from hemastream.labs.model import LabModel
from hemastream.labs.scores import Scores
from hemastream.labs.subtypes import APL, SUBTYPES, Cutoffs
from hemastream.labs.table import LabTable
from hemastream.progress import Progress, silent
from hemastream.validation.arrays import Floats
from hemastream.validation.labs import alerting, cautions, distributions, explanations, performance
from hemastream.validation.labs import performance_charts as charts
from hemastream.validation.labs.cohort import (
    FEWEST_IN_CLASS,
    FEWEST_TO_BOOTSTRAP,
    MAX_MISSING,
    Cohort,
    assemble,
)
from hemastream.validation.labs.performance import EVERYONE
from hemastream.validation.metrics import RESAMPLES
from hemastream.validation.report import FORMAT_VERSION, Exhibit, Report, Section

_UNREADABLE = "row could not be read"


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
) -> Report:
    """Validate a model on patients with a `diagnosis`, which plays no part in scoring.

    Given `probabilities` replace the model's. Whoever computed them has already chosen whom to
    score, so the rule on missing values then applies only if `max_missing` is set.
    """
    own = probabilities is None
    if controls is not None and not (own and len(controls)):
        raise InputError("Controls need at least one row, and cannot go with given probabilities.")
    if max_missing is None:
        max_missing = MAX_MISSING if own else 1
    cohort = assemble(table, model, probabilities, by, max_missing)
    excluded = {_UNREADABLE: len(table.faults)}
    excluded |= {reason: int(rows.sum()) for reason, rows in cohort.exclusions.items()}
    if not cohort.included.any():
        reasons = "; ".join(f"{reason}: {count}" for reason, count in excluded.items() if count)
        raise InputError(f"No patient can be evaluated ({reasons or 'the table has no rows'}).")
    control_scores = model.score(controls.values) if controls else None
    measures = _measures(cohort, seed, progress)
    values = distributions.distributions(cohort, model.parts.quantiles.get("all", {}))

    parts = {
        "Patients": _patients(cohort, excluded, controls),
        "Subtypes": _subtypes(cohort, measures),
        "APL alerts": _alerts(cohort, control_scores) if own else None,
        "Cutoffs and gate": _filters(cohort, model.parts.cutoffs, seed),
        "Groups": _groups(cohort, measures),
        "Values": _values(cohort, values, model if own else None),
    }
    sections = []
    for done, (title, exhibits) in enumerate(parts.items(), start=1):
        if exhibits:
            sections.append(Section(title, list(exhibits)))
        progress("Drawing figures", done, len(parts))
    warnings = [
        *cautions.about_training(cohort, model if own else None),
        *distributions.unit_warnings(values),
        *cautions.about_patients(cohort),
        *(cautions.about_reassurance(cohort) if own else ()),
    ]
    summary = {
        "format_version": FORMAT_VERSION,
        "auroc": _aurocs(measures[: len(SUBTYPES)]),
        "by": _aurocs_by_group(measures[len(SUBTYPES) :]),
        "patients": int(cohort.included.sum()),
        "excluded": {reason: count for reason, count in excluded.items() if count},
        "model": model.hash if own else None,
        "warnings": warnings,
    }
    facts = {
        **(sources or {}),
        "Evaluated": f"{cohort.included.sum():,} patients; {sum(excluded.values()):,} left out",
        "Model": model.hash + ("" if own else ", for the cutoffs, gate and usual values only"),
        "Intervals": f"95%. AUROC: {RESAMPLES:,} bootstrap resamples, seed {seed}. Shares: Wilson.",
    }
    return Report("Validation of the blood-test model", facts, summary, sections, warnings)


def _measures(cohort: Cohort, seed: int, progress: Progress) -> pd.DataFrame:
    """Everyone first, then each group."""
    divisions = [("overall", {EVERYONE: cohort.included}), *cohort.groupings.items()]
    tables = []
    for done, (grouping, groups) in enumerate(divisions, start=1):
        tables.append(performance.measures(cohort, cohort.evaluated(groups), seed))
        tables[-1].insert(0, "grouping", grouping)
        progress("Bootstrapping", done, len(divisions))
    return pd.concat(tables, ignore_index=True)


def _aurocs(rows: pd.DataFrame) -> dict[str, dict[str, Any]]:
    fields = {"auroc": "value", "auroc_low": "low", "auroc_high": "high"}
    fields |= {"with_subtype": "patients", "remark": "remark"}
    return {
        row["subtype"]: {
            name: None if pd.isna(row[column]) else row[column] for column, name in fields.items()
        }
        for row in rows.to_dict("records")
    }


def _aurocs_by_group(measures: pd.DataFrame) -> dict[Any, dict[Any, object]]:
    return {
        grouping: {group: _aurocs(rows) for group, rows in part.groupby("group", sort=False)}
        for grouping, part in measures.groupby("grouping", sort=False)
    }


def _patients(
    cohort: Cohort, excluded: Mapping[str, int], controls: LabTable | None
) -> Iterator[Exhibit]:
    counts = pd.DataFrame(
        {"outcome": outcome, "rows": int(rows.sum())}
        | {name: int((rows & (cohort.truth == code)).sum()) for code, name in enumerate(SUBTYPES)}
        for outcome, rows in {"evaluated": cohort.included, **cohort.exclusions}.items()
    )
    counts.loc[len(counts)] = [_UNREADABLE, excluded[_UNREADABLE], 0, 0, 0]
    caption = "Each row of the table is counted once, under the first reason that applies."
    yield Exhibit("patients", "Who was evaluated and who was left out", caption, counts)

    table, numbers = cohort.table, cohort.table.cells.row_numbers
    remarks = [("table", text) for text in table.notes + table.faults]
    if controls:
        remarks += [("controls", text) for text in controls.notes + controls.faults]
    for reason, rows in cohort.exclusions.items():
        remarks += [
            (f"row {numbers[row]}", f"Not evaluated: {reason}.") for row in rows.nonzero()[0]
        ]
    for notes in (table.left_out, cohort.scores.notes):
        remarks += [(f"row {numbers[row]}", " ".join(texts)) for row, texts in notes.items()]
    if remarks:
        caption = "Rows are numbered as a spreadsheet shows them."
        listed = pd.DataFrame(remarks, columns=["where", "remark"])
        yield Exhibit(
            "remarks", "Rows and values left out or converted", caption, listed, folded=True
        )


def _subtypes(cohort: Cohort, measures: pd.DataFrame) -> Iterator[Exhibit]:
    caption = (
        "Each subtype against the other two, before any cutoff or gate. The call is the likeliest "
        f"subtype. As in the study, a subtype needs {FEWEST_IN_CLASS} patients to be reported, "
        f"and an AUROC's interval needs {FEWEST_TO_BOOTSTRAP} patients in all."
    )
    overall = measures[: len(SUBTYPES)].drop(columns=["grouping", "group"])
    yield Exhibit("overall", "Overall performance", caption, overall)
    curves = performance.curves(cohort, {EVERYONE: cohort.included})
    caption = (
        "A calibration point above the diagonal means that the subtype is commoner here than the "
        "model says. Bars are 95% intervals."
    )
    if len(curves):
        yield Exhibit("curves", "ROC and calibration", caption, curves, charts.curves_chart(curves))


def _alerts(cohort: Cohort, controls: Scores | None) -> Iterator[Exhibit]:
    caption = (
        "The whole service: model, screen and clinical rules. It scores everyone, so patients with "
        "many missing values count here too. For APL, the last column is false reassurance."
    )
    if not controls:
        caption += " Give controls to learn how many false alerts to expect."
    yield Exhibit(
        "actions", "What would have been done", caption, alerting.actions(cohort, controls)
    )
    if not controls:
        return
    points = alerting.trade_off(cohort, controls)
    if (cohort.truth == APL).any():
        caption = (
            "Points are labelled with their threshold. The band is the sensitivity's interval."
        )
        drawn = alerting.trade_off_chart(points)
        yield Exhibit("alert-curve", "Alerts against sensitivity", caption, points, drawn)
    caption = "A threshold chosen from this table should be confirmed on later patients."
    yield Exhibit("thresholds", "Choosing the alert threshold", caption, points)


def _filters(cohort: Cohort, cutoffs: Cutoffs, seed: int) -> Iterator[Exhibit]:
    kept = performance.selections(cohort, cutoffs)
    caption = (
        "A filter looks better the more patients it excludes, so read the two together. The gate "
        "is that of the predicted subtype. Neither filter ever silences an APL alert."
    )
    shown = performance.under_filters(cohort, kept, seed)
    yield Exhibit("filters", "With and without the confidence cutoffs and the gate", caption, shown)
    counts = performance.confusions(cohort, kept)
    caption = "Patients, and their share of the row."
    yield Exhibit(
        "confusion", "Confusion matrices", caption, counts, charts.confusions_chart(counts)
    )
    if len(claims := performance.at_cutoffs(cohort, cutoffs)):
        caption = "The patients for whom each of the model's cutoffs makes a claim."
        yield Exhibit("cutoffs", "How far each cutoff can be trusted", caption, claims)


def _groups(cohort: Cohort, measures: pd.DataFrame) -> Iterator[Exhibit]:
    if measures["auroc"].notna().any():
        caption = "Before any cutoff or gate, with 95% intervals."
        drawn = charts.auroc_chart(measures)
        yield Exhibit("auroc-by-group", "AUROC by group", caption, measures, drawn)
    for number, (grouping, everyone) in enumerate(cohort.groupings.items(), start=1):
        groups = cohort.evaluated(everyone)
        curves = performance.curves(cohort, groups)
        if (count := curves["group"].nunique()) > 1:
            caption = f"Groups with under {FEWEST_IN_CLASS} patients of a subtype have no curve."
            if count > charts.MOST_CURVES:
                caption += f" The first {charts.MOST_CURVES} are drawn; the CSV file has all."
            title, drawn = f"ROC and calibration by {grouping}", charts.curves_chart(curves)
            yield Exhibit(f"group-{number}-curves", title, caption, curves, drawn)
        rows = measures[measures["grouping"] == grouping].drop(columns="grouping")
        yield Exhibit(f"group-{number}", f"Performance by {grouping}", "", rows, folded=True)
        title, counts = f"Confusion matrices by {grouping}", performance.confusions(cohort, groups)
        yield Exhibit(f"group-{number}-confusion", title, "", counts, folded=True)


def _values(cohort: Cohort, values: pd.DataFrame, model: LabModel | None) -> Iterator[Exhibit]:
    caption = (
        "Median, quartiles, and 5% to 95%. A box far from the grey one suggests a wrong unit or "
        "another method; it is orange if a warning names it."
    )
    drawn = distributions.distributions_chart(values)
    yield Exhibit("distributions", "Values beside the training cohort's", caption, values, drawn)
    title = "Missing, impossible and converted values"
    yield Exhibit("values", title, "After cleaning.", values, folded=True)
    each = f"A point for each patient, up to {explanations.MOST_DRAWN:,}."
    if model:
        shap = explanations.shap_values(cohort, model)
        caption = (
            f"{each} Points to the right speak for the subtype. The weightiest value is on top."
        )
        drawn = explanations.shap_chart(shap)
        yield Exhibit("shap", "What the model relies on (SHAP)", caption, shap, drawn)
    components, explained = explanations.principal_components(cohort)
    caption = f"{each} Standardised logarithms of the model's ten values; a missing one is average."
    drawn = explanations.components_chart(components, explained)
    yield Exhibit("pca", "Principal components", caption, components, drawn)
