"""Puts the study's analyses together as one report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hemastream.arrays import Integers
from hemastream.flow.cohort import Cohort
from hemastream.flow.committee.labels import assign_classes
from hemastream.progress import Progress, silent
from hemastream.validation.flow import cases, figures, scoring
from hemastream.validation.flow.plan import COMMITTEE, Plan, trials
from hemastream.validation.flow.running import Study, run
from hemastream.validation.flow.scoring import ALL, DEGREES, MEASURES, Level
from hemastream.validation.metrics import FEWEST_IN_CLASS
from hemastream.validation.report import ReportItem, ValidationReport, estimate_in

_FEWEST_FOR_ADVICE = 30
_AS_GOOD = 0.02
_RANGE = "In brackets is the range of 95% of the rounds."
_SHAPES = (
    "Each round gives one value. A shape's width shows how common a value is, and few or coarse "
    "values are drawn as points. The bar is the median, and a magenta outline a Gaussian that fits."
)


def evaluate(
    cohort: Cohort,
    plan: Plan | None = None,
    *,
    normal: str | None = None,
    shuffle_labels: bool = False,
    workers: int = 1,
    sources: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> ValidationReport:
    """Cross-validate the whole of training. The figures do not depend on `workers`.

    With `shuffle_labels` there is nothing to learn, so an MCC clearly above zero reveals a leak.
    """
    plan, cohort = plan or Plan(), cases.without_copies(cohort)
    labels = assign_classes([case.diagnosis for case in cohort.cases], normal)
    truth = np.array([labels.classes.index(label) for label in labels.of_cases])
    if shuffle_labels:
        truth = np.random.default_rng(plan.seed).permutation(truth)
    planned = list(trials(truth, plan))
    study = Study(cohort, labels.classes, truth)
    calls = run(study, planned, workers, progress)

    own, levels = calls[calls["method"] == COMMITTEE], scoring.levels_of(labels.classes)
    performance = list(_performance(own, levels))
    parts = {
        "Performance": performance,
        "Diagnoses": _diagnoses(own, levels, study),
        "Tile mining and baselines": _comparisons(calls, own, levels),
        "How many cases are needed": _learning(calls, levels, truth),
    }
    sections = {title: items for title, part in parts.items() if (items := list(part))}
    warnings = [*cases.cautions(cohort), *_cautions(labels.classes, truth, own)]
    if shuffle_labels:
        warnings.append("The diagnoses were shuffled on purpose. Every MCC should be near zero.")
    summary = {
        "cases": len(truth),
        "left_out": len(cohort.left_out),
        "rounds": plan.rounds,
        "levels": _headlines(performance[0].data),
    }
    facts = {
        **(sources or {}),
        **cases.facts(cohort),
        "Splits": f"{plan.rounds} class-balanced rounds: {len(planned[0].train):,} cases to train "
        f"and {len(planned[0].test):,} to test, seed {plan.seed}",
        **{level.name: " | ".join(level.classes) for level in levels},
    }
    return ValidationReport(
        "Validation of the flow cytometry method", facts, summary, sections, warnings
    )


def _cautions(classes: Sequence[str], truth: Integers, own: pd.DataFrame) -> Iterator[str]:
    reassured = own[(own["truth"] > 0) & (own["called"] == 0) & (own["trust"] == "confident")]
    if missed := reassured["case"].nunique():
        yield f"Abnormal cases confidently called normal in some round: {missed}. Review them."
    counts = dict(zip(classes, np.bincount(truth), strict=True))
    if few := [f"{name} ({count})" for name, count in counts.items() if count < FEWEST_IN_CLASS]:
        yield f"Too few cases to validate {', '.join(few)}. More rounds add no evidence."
    if 1 in counts.values():
        yield "A diagnosis with one case is unknown to the model that tests it, so is never named."


def _headlines(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    levels: dict[str, dict[str, Any]] = {}
    for row in table.to_dict("records"):
        measures = {name: estimate_in(row, name) for name in MEASURES}
        levels.setdefault(row["level"], {})[row["group"]] = {
            "share": row["share_of_cases"],
            **measures,
        }
    return levels


def _performance(own: pd.DataFrame, levels: Sequence[Level]) -> Iterator[ReportItem]:
    subsets = scoring.by_trust(own)
    rounds = scoring.by_round(subsets, levels)
    caption = (
        f"All rounds' test cases together, atypical ones included. {_RANGE} A false positive is a "
        "normal case called abnormal, and a false negative the reverse. A wrong subtype is an "
        "abnormal case given another abnormal class of that level."
    )
    table = scoring.pooled(subsets, levels, rounds)
    yield ReportItem("performance", "By level and degree of trust", caption, table)
    shown = [(level.name, "mcc") for level in levels] + [(levels[-1].name, "accuracy")]
    shown += [("L1", "false_negative_rate"), ("L1", "false_positive_rate")]
    drawn = figures.densities_chart(rounds, [ALL, *DEGREES], shown)
    yield ReportItem("rounds", "How the rounds differ", _SHAPES, rounds, drawn)
    caption = (
        "The study's own degrees, from how evenly the experts vote on normal against abnormal."
    )
    table = scoring.pooled(scoring.by_trust(own, "vote_trust"), levels)
    yield ReportItem("votes", "By the experts' votes", caption, table, folded=True)


def _diagnoses(own: pd.DataFrame, levels: Sequence[Level], study: Study) -> Iterator[ReportItem]:
    cohort, classes, truth = study.cohort, study.classes, study.truth
    caption = "Shares of each diagnosis, with 95% intervals that count each case once."
    yield ReportItem("diagnoses", "By diagnosis", caption, scoring.by_class(own, classes, truth))
    for level in levels:
        table = scoring.contingency(scoring.by_trust(own), level)
        caption = "Calls in all rounds, and their share of the row. A case counts whenever tested."
        title, drawn = f"Contingency tables at {level.name}", figures.contingency_chart(table)
        yield ReportItem(f"contingency-{level.name}", title, caption, table, drawn)
    if len(wrong := scoring.wrong_cases(own, classes, [case.case_id for case in cohort.cases])):
        caption = "A case that is always wrong may have a wrong diagnosis in the manifest."
        yield ReportItem("wrong-cases", "Cases to review", caption, wrong, folded=True)
    yield from cases.left_out(cohort)


def _comparisons(
    calls: pd.DataFrame, own: pd.DataFrame, levels: Sequence[Level]
) -> Iterator[ReportItem]:
    subsets = {ALL: own, "typical": own[~own["atypical"]], "atypical": own[own["atypical"]]}
    caption = f"Test cases, by the verdict of their round's tile mining. {_RANGE}"
    yield ReportItem(
        "atypical", "Typical and atypical cases", caption, scoring.pooled(subsets, levels)
    )
    if not (methods := scoring.by_method(calls)):
        return
    rounds = scoring.by_round(methods, levels)
    caption = (
        f"On the same {rounds['round'].nunique()} splits. Without tile mining the committee learns "
        f"from atypical cases too, as both baselines do. {_RANGE}"
    )
    table = scoring.pooled(methods, levels, rounds).drop(columns="share_of_cases")
    yield ReportItem("methods", "The committee beside other methods", caption, table)
    shown = [(level.name, "mcc") for level in levels] + [("L1", "false_negative_rate")]
    drawn = figures.densities_chart(rounds, list(methods), shown)
    yield ReportItem("methods-rounds", "The methods, round by round", _SHAPES, rounds, drawn)


def _learning(
    calls: pd.DataFrame, levels: Sequence[Level], truth: Integers
) -> Iterator[ReportItem]:
    if not (sizes := scoring.by_training_size(calls)):
        return
    curve = scoring.pooled(sizes, levels).drop(columns="share_of_cases")
    confident = {size: (own["trust"] == "confident").mean() for size, own in sizes.items()}
    curve["share_confident"] = curve["group"].map(confident)
    curve.insert(1, "training_cases", curve.pop("group").astype(int))
    enough_cases = np.sum(truth > 0) >= _FEWEST_FOR_ADVICE
    advice = (
        _advice(curve) if enough_cases else "There are too few abnormal cases to tell: add more."
    )
    caption = f"{advice} Bands hold 95% of the rounds. The test cases stay the same."
    drawn = figures.learning_chart(curve)
    yield ReportItem("learning-curve", "Learning curve", caption, curve, drawn)


def _advice(curve: pd.DataFrame) -> str:
    finest = curve[curve["level"] == curve["level"].max()].set_index("training_cases")["mcc"]
    most = finest.index[-1]
    behind = finest[finest < finest[most] - _AS_GOOD]
    enough = finest.index[finest.index > max(behind.index, default=0)][0]
    if enough == most:
        gain = finest[most] - finest.iloc[-2]
        return f"The last doubling, to {most:,} cases, still added {gain:.2f} to the MCC: add more."
    return (
        f"From {enough:,} training cases on, the MCC is within {_AS_GOOD} of the "
        f"{finest[most]:.2f} that {most:,} give."
    )
