"""The tables and charts of each section, with what a reader needs to know of them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from hemastream.labs.classifiers.subtypes import APL, SUBTYPES, Cutoffs
from hemastream.labs.model import LabModel
from hemastream.labs.scores import Scores
from hemastream.labs.table import LabTable
from hemastream.validation.labs.analyses import alerting, distributions, explanations, performance
from hemastream.validation.labs.analyses.performance import EVERYONE
from hemastream.validation.labs.cohort import FEWEST_TO_BOOTSTRAP, LabCohort
from hemastream.validation.metrics import FEWEST_IN_CLASS
from hemastream.validation.report import ReportItem

UNREADABLE = "row could not be read"


def about_patients(cohort: LabCohort, controls: LabTable | None) -> Iterator[ReportItem]:
    outcomes = [
        (outcome, int(rows.sum()), *np.bincount(cohort.truth[rows] + 1, minlength=4)[1:].tolist())
        for outcome, rows in {"evaluated": cohort.included, **cohort.exclusions}.items()
    ]
    outcomes.append((UNREADABLE, len(cohort.table.faults), 0, 0, 0))
    counts = pd.DataFrame(outcomes, columns=["outcome", "rows", *SUBTYPES])
    caption = "Each row of the table is counted once, under the first reason that applies."
    yield ReportItem("patients", "Who was evaluated and who was left out", caption, counts)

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
        yield ReportItem(
            "remarks", "Rows and values left out or converted", caption, listed, folded=True
        )


def about_subtypes(cohort: LabCohort, measures: pd.DataFrame, seed: int) -> Iterator[ReportItem]:
    caption = (
        "Each subtype against the other two, before any cutoff or gate. The call is the likeliest "
        f"subtype. As in the study, a subtype needs {FEWEST_IN_CLASS} patients to be reported, "
        f"and an AUROC's interval needs {FEWEST_TO_BOOTSTRAP} patients in all."
    )
    overall = measures[: len(SUBTYPES)].drop(columns=["grouping", "group"])
    yield ReportItem("overall", "Overall performance", caption, overall)
    children = cohort.included & ~np.isnan(cohort.scores.paediatric[:, 0])
    if children.any():
        second = replace(cohort, probabilities=cohort.scores.paediatric)
        tables = [
            performance.measures(cohort, {"as above": children}, seed),
            performance.measures(second, {"paediatric model": children}, seed),
        ]
        caption = "APL alerts use the adult model at every age."
        yield ReportItem("children", "Children", caption, pd.concat(tables, ignore_index=True))
    curves = performance.curves(cohort, {EVERYONE: cohort.included})
    caption = (
        "A calibration point above the diagonal means that the subtype is commoner here than the "
        "model says. Bars are 95% intervals."
    )
    if len(curves):
        yield ReportItem(
            "curves", "ROC and calibration", caption, curves, performance.curves_chart(curves)
        )


def about_alerts(
    cohort: LabCohort, controls: Scores | None, partial: pd.DataFrame
) -> Iterator[ReportItem]:
    caption = (
        "The whole service: model, screen and clinical rules. It scores everyone, so patients with "
        "many missing values count here too. For APL, the last column is false reassurance."
    )
    if not controls:
        caption += " Give controls to learn how many false alerts to expect."
    yield ReportItem(
        "actions", "What would have been done", caption, alerting.actions(cohort, controls)
    )
    if len(partial):
        caption = (
            "The same patients with results removed, as before they are all in. A count is age, "
            "WBC, platelets, haemoglobin and red cell indices. Every action but a smear review "
            "calls a doctor."
        )
        yield ReportItem("partial-panels", "On partial panels", caption, partial)
    if len(missed := alerting.missed(cohort)):
        caption = "Review each. Rows are numbered as a spreadsheet shows them."
        yield ReportItem("missed", "APL without an alert", caption, missed)
    if not controls:
        return
    points = alerting.trade_off(cohort, controls)
    if (cohort.truth == APL).any():
        caption = (
            "Points are labelled with their threshold. The band is the sensitivity's interval."
        )
        drawn = alerting.trade_off_chart(points, cohort.scores.thresholds.alert)
        yield ReportItem("alert-curve", "Alerts against sensitivity", caption, points, drawn)
    caption = "A threshold chosen from this table should be confirmed on later patients."
    yield ReportItem("thresholds", "Choosing the alert threshold", caption, points)


def about_filters(cohort: LabCohort, cutoffs: Cutoffs, seed: int) -> Iterator[ReportItem]:
    kept = performance.selections(cohort, cutoffs)
    caption = (
        "A filter looks better the more patients it excludes, so read the two together. The gate "
        "is that of the predicted subtype. Neither filter ever silences an APL alert."
    )
    shown = performance.under_filters(cohort, kept, seed)
    yield ReportItem(
        "filters", "With and without the confidence cutoffs and the gate", caption, shown
    )
    counts = performance.confusions(cohort, kept)
    caption = "Patients, and their share of the row."
    yield ReportItem(
        "confusion", "Confusion matrices", caption, counts, performance.confusions_chart(counts)
    )
    if len(claims := performance.at_cutoffs(cohort, cutoffs)):
        caption = "The patients for whom each of the model's cutoffs makes a claim."
        yield ReportItem("cutoffs", "How far each cutoff can be trusted", caption, claims)


def about_groups(cohort: LabCohort, measures: pd.DataFrame) -> Iterator[ReportItem]:
    if measures["auroc"].notna().any():
        caption = "Before any cutoff or gate, with 95% intervals."
        drawn = performance.auroc_chart(measures)
        yield ReportItem("auroc-by-group", "AUROC by group", caption, measures, drawn)
    for number, (grouping, everyone) in enumerate(cohort.groupings.items(), start=1):
        groups = cohort.evaluated(everyone)
        curves = performance.curves(cohort, groups)
        if (count := curves["group"].nunique()) > 1:
            caption = f"Groups with under {FEWEST_IN_CLASS} patients of a subtype have no curve."
            if count > performance.MOST_CURVES:
                caption += f" The first {performance.MOST_CURVES} are drawn; the CSV file has all."
            title, drawn = f"ROC and calibration by {grouping}", performance.curves_chart(curves)
            yield ReportItem(f"group-{number}-curves", title, caption, curves, drawn)
        rows = measures[measures["grouping"] == grouping].drop(columns="grouping")
        yield ReportItem(f"group-{number}", f"Performance by {grouping}", "", rows, folded=True)
        title, counts = f"Confusion matrices by {grouping}", performance.confusions(cohort, groups)
        yield ReportItem(f"group-{number}-confusion", title, "", counts, folded=True)


def about_values(
    cohort: LabCohort, values: pd.DataFrame, model: LabModel | None
) -> Iterator[ReportItem]:
    caption = (
        "Median, quartiles, and 5% to 95%. A box far from the grey one suggests a wrong unit or "
        "another method; it is orange if a warning names it."
    )
    drawn = distributions.distributions_chart(values)
    yield ReportItem("distributions", "Values beside the training cohort's", caption, values, drawn)
    title = "Missing, impossible and converted values"
    yield ReportItem("values", title, "After cleaning.", values, folded=True)
    each = f"A point for each patient, up to {explanations.MOST_DRAWN:,}."
    if model:
        shap = explanations.shap_values(cohort, model)
        caption = (
            f"{each} Points to the right speak for the subtype. The weightiest value is on top."
        )
        drawn = explanations.shap_chart(shap)
        yield ReportItem("shap", "What the model relies on (SHAP)", caption, shap, drawn)
    components, explained = explanations.principal_components(cohort)
    caption = f"{each} Standardised logarithms of the model's ten values; a missing one is average."
    drawn = explanations.components_chart(components, explained)
    yield ReportItem("pca", "Principal components", caption, components, drawn)
