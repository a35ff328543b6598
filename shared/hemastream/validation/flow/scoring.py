"""From every call of every round to the study's tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd

from hemastream.arrays import Integers
from hemastream.flow.committee.labels import CLL_LIKE, HCL
from hemastream.validation.flow.plan import COMMITTEE, FEWER_CASES
from hemastream.validation.metrics import confusion, mcc, proportion, ratio
from hemastream.validation.report import with_interval
from hemastream_schemas.diagnoses import Trust

DEGREES: tuple[str, ...] = get_args(Trust)
ALL = "all"
MEASURES = ("accuracy", "mcc", "false_positive_rate", "false_negative_rate", "wrong_subtype_rate")
Subsets = Mapping[str, pd.DataFrame]


@dataclass(frozen=True)
class Level:
    """How finely diagnoses are told apart. The normal class is always the first."""

    name: str
    classes: tuple[str, ...]
    of_class: Integers

    def confusion(self, calls: pd.DataFrame) -> Integers:
        truth, called = (self.of_class[calls[name].to_numpy()] for name in ("truth", "called"))
        return confusion(truth, called, len(self.classes))


def levels_of(classes: Sequence[str]) -> list[Level]:
    """The study's three levels, less any that says the same as another for these classes."""
    normal, *diseases = classes
    groupings = {
        "L1": ["abnormal"] * len(diseases) if len(diseases) > 1 else diseases,
        "L3": diseases,
        "L2": [name if name in (CLL_LIKE, HCL) else "other" for name in diseases],
    }
    levels: dict[int, Level] = {}
    for name, grouped in groupings.items():
        distinct = sorted(set(grouped))
        of_class = np.array([0, *(1 + distinct.index(group) for group in grouped)])
        levels.setdefault(len(distinct), Level(name, (normal, *distinct), of_class))
    return sorted(levels.values(), key=lambda level: level.name)


def _measures(counts: Integers) -> tuple[float, ...]:
    abnormal, subtypes = counts[1:].sum(), counts[1:, 1:]
    return (
        ratio(counts.trace(), counts.sum()),
        mcc(counts),
        ratio(counts[0, 1:].sum(), counts[0].sum()),
        ratio(counts[1:, 0].sum(), abnormal),
        ratio(subtypes.sum() - subtypes.trace(), abnormal) if len(subtypes) > 1 else np.nan,
    )


def by_round(subsets: Subsets, levels: Sequence[Level]) -> pd.DataFrame:
    rows = [
        (level.name, name, number, len(calls), *_measures(level.confusion(calls)))
        for name, subset in subsets.items()
        for number, calls in subset.groupby("round")
        for level in levels
    ]
    return pd.DataFrame(rows, columns=["level", "group", "round", "cases", *MEASURES])


def pooled(
    subsets: Subsets, levels: Sequence[Level], rounds: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Each measure over all rounds together, and the range that holds 95% of single rounds."""
    rounds = by_round(subsets, levels) if rounds is None else rounds
    everything, rows = max(map(len, subsets.values())), []
    for level in levels:
        for name, calls in subsets.items():
            own = rounds[(rounds["level"] == level.name) & (rounds["group"] == name)]
            row = {"level": level.name, "group": name, "share_of_cases": len(calls) / everything}
            for measure, value in zip(MEASURES, _measures(level.confusion(calls)), strict=True):
                spread = own[measure].astype(float).quantile([0.025, 0.975])
                row |= with_interval(measure, (value, *spread))
            rows.append(row)
    return pd.DataFrame(rows)


def by_trust(calls: pd.DataFrame, column: str = "trust") -> dict[str, pd.DataFrame]:
    return {ALL: calls} | {degree: calls[calls[column] == degree] for degree in DEGREES}


def by_method(calls: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Only the rounds that every method took part in."""
    rivals = calls[~calls["method"].isin([COMMITTEE, FEWER_CASES])]
    shared = calls[calls["round"].isin(rivals["round"]) & (calls["method"] != FEWER_CASES)]
    return {str(method): own for method, own in shared.groupby("method", sort=False)}


def by_training_size(calls: pd.DataFrame) -> dict[str, pd.DataFrame]:
    rounds = calls["round"][calls["method"] == FEWER_CASES]
    shared = calls[calls["round"].isin(rounds) & calls["method"].isin([COMMITTEE, FEWER_CASES])]
    return {str(size): own for size, own in shared.groupby("training_cases")}


def contingency(subsets: Subsets, level: Level) -> pd.DataFrame:
    rows = [
        (name, level.classes[truth], level.classes[called], int(count))
        for name, calls in subsets.items()
        for (truth, called), count in np.ndenumerate(level.confusion(calls))
    ]
    return pd.DataFrame(rows, columns=["group", "diagnosis", "called", "calls"])


def by_class(calls: pd.DataFrame, classes: Sequence[str], of_cases: Integers) -> pd.DataFrame:
    """Intervals count each case once, however often it was tested."""
    outcomes = {
        "called_rightly": calls["called"] == calls["truth"],
        "called_normal": calls["called"] == 0,
        "confident": calls["trust"] == "confident",
        "atypical": calls["atypical"],
    }
    cases = pd.DataFrame(outcomes).groupby(calls["case"]).mean()
    rows = []
    for code, name in enumerate(classes):
        own = cases[of_cases[cases.index] == code]
        rows.append(
            {"diagnosis": name, "cases": int(np.sum(of_cases == code)), "tested": len(own)}
            | with_interval("called_rightly", proportion(own["called_rightly"].to_numpy()))
            | with_interval("called_normal", proportion(own["called_normal"].to_numpy()))
            | {"confident": own["confident"].mean(), "atypical": own["atypical"].mean()}
        )
    return pd.DataFrame(rows)


def wrong_cases(calls: pd.DataFrame, classes: Sequence[str], ids: Sequence[str]) -> pd.DataFrame:
    """Those that were ever called wrongly, the most confidently and most often wrong first."""
    tested = calls["case"].value_counts()
    rows = [
        {
            "case_id": ids[(case := wrong["case"].iloc[0])],
            "diagnosis": classes[wrong["truth"].iloc[0]],
            "mistaken_for": classes[wrong["called"].mode()[0]],
            "times_tested": tested[case],
            "times_wrong": len(wrong),
            "times_confidently_wrong": (wrong["trust"] == "confident").sum(),
        }
        for _, wrong in calls[calls["called"] != calls["truth"]].groupby("case")
    ]
    rows.sort(key=lambda row: (-row["times_confidently_wrong"], -row["times_wrong"]))
    return pd.DataFrame(rows)
