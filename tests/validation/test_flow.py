import csv
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemastream.errors import InputError
from hemastream.flow.cohort import summarise_cohort
from hemastream.flow.simulation import simulate_cohort
from hemastream.validation.flow import Plan, evaluate, map_cohort, running, scoring
from hemastream.validation.flow.cases import without_copies
from hemastream.validation.flow.plan import FEWER_CASES, trials
from tests.support.command import hemastream_json

CLASSES = ("NC", "CLL-like", "HCL")


@pytest.fixture(scope="module")
def cohort():
    """One small tube for each case keeps the many trainings quick."""
    cases = simulate_cohort(60, seed=3, events=1500, mix={"normal": 3, "CLL": 2, "HCL": 1})
    return summarise_cohort(
        [replace(case, tube_names=("2",), read=lambda c=case: c.read()[1:2]) for case in cases]
    )


@pytest.fixture(scope="module")
def study(cohort):
    truth = [("normal", "CLL", "HCL").index(case.diagnosis) for case in cohort.cases]
    return running.Study(cohort, CLASSES, np.array(truth))


def mcc_at_l3(report):
    return report.summary["levels"]["L3"]["all"]["mcc"]["value"]


def test_true_labels_are_learnt_and_shuffled_ones_are_not(cohort):
    real = evaluate(cohort, Plan(rounds=2, comparison_rounds=1, curve_rounds=1))
    plan = Plan(rounds=6, test_share=0.4, comparison_rounds=0, curve_rounds=0)
    assert mcc_at_l3(real) > 0.8
    assert abs(mcc_at_l3(evaluate(cohort, plan, shuffle_labels=True))) < 0.25
    assert real["methods"].data["group"].nunique() == 4
    assert set(real["learning-curve"].data["training_cases"]) == {6, 12, 24, 48}
    assert "simulated" in real.warnings[0]


def test_no_call_depends_on_a_test_cases_label_or_on_the_other_test_cases(study):
    for trial in trials(study.truth, Plan(rounds=1, curve_rounds=0)):
        truth = study.truth.copy()
        truth[trial.test] = (truth[trial.test] + 1) % len(CLASSES)
        cases = [
            replace(case, diagnosis="FL") if position in trial.test else case
            for position, case in enumerate(study.cohort.cases)
        ]
        for position in trial.test[6:]:
            cases[position] = cases[trial.train[0]]
        changed = running.Study(replace(study.cohort, cases=cases), CLASSES, truth)
        assert changed.calls(trial)[:6] == study.calls(trial)[:6]


def test_the_calls_are_the_same_on_one_core_and_on_two(study):
    planned = list(trials(study.truth, Plan(rounds=2, comparison_rounds=0, curve_rounds=0)))
    one, two = (running.run(study, planned, workers, lambda *_: None) for workers in (1, 2))
    pd.testing.assert_frame_equal(one, two)


@given(
    st.integers(4, 60),
    st.lists(st.integers(1, 25), min_size=1, max_size=7).filter(lambda sizes: sum(sizes) > 2),
    st.floats(0.05, 0.5),
)
def test_every_split_is_disjoint_balanced_and_can_be_trained_on(controls, diseases, share):
    classes = np.repeat(np.arange(1 + len(diseases)), [controls, *diseases])
    planned = list(trials(classes, Plan(rounds=2, test_share=share)))
    for trial in planned:
        main = next(each for each in planned if each.round == trial.round)
        assert not set(trial.train) & set(trial.test)
        assert np.array_equal(trial.test, main.test)
        assert trial.method == FEWER_CASES or len(trial.train) + len(trial.test) == len(classes)
        assert (np.bincount(classes[trial.train] > 0) >= [3, 2]).all()
        tested = np.bincount(classes[trial.test], minlength=1 + len(diseases))
        assert tested[0] > 0
        assert tested[1:] == pytest.approx(
            np.multiply(diseases, tested[1:].sum()) / sum(diseases), abs=1
        )


def test_too_few_cases_are_refused_with_the_numbers():
    with pytest.raises(InputError, match="has 10 and 2"):
        list(trials(np.repeat([0, 1], [10, 2]), Plan()))


def test_a_case_exported_twice_is_used_once(cohort):
    twice = replace(cohort, cases=[*cohort.cases, replace(cohort.cases[4], case_id="SIM-copy")])
    kept = without_copies(twice)
    assert len(kept.cases) == len(cohort.cases)
    assert [case.case_id for case in kept.left_out] == ["SIM-copy"]


def test_each_level_forgives_only_the_mistakes_within_its_groups():
    levels = scoring.levels_of(("NC", "CLL-like", "FL", "MCL"))
    calls = pd.DataFrame({"truth": [0, 0, 1, 1, 2, 3], "called": [0, 2, 0, 3, 3, 3], "round": 0})
    table = scoring.by_round({"all": calls}, levels)
    assert table["accuracy"].tolist() == pytest.approx([4 / 6, 3 / 6, 2 / 6])
    np.testing.assert_equal(table["wrong_subtype_rate"].tolist(), [np.nan, 0.25, 0.5])
    assert set(table["false_positive_rate"]) == {0.5}
    assert set(table["false_negative_rate"]) == {0.25}
    assert [level.name for level in scoring.levels_of(("normal", "AML"))] == ["L1"]


def test_the_map_keeps_cll_together_and_owes_nothing_to_the_labels(cohort):
    report = map_cohort(cohort, clusters=3)
    unlabelled = replace(cohort, cases=[replace(case, diagnosis="") for case in cohort.cases])
    layouts = (
        each["map"].data[["x", "y", "cluster"]]
        for each in (report, map_cohort(unlabelled, clusters=3))
    )
    pd.testing.assert_frame_equal(*layouts)
    cll = report.summary["diagnoses"][0]
    assert cll["same_diagnosis"] > 2 * cll["by_chance"]


def test_a_small_cohort_with_single_cases_is_evaluated_with_a_warning(outside_data, tmp_path):
    manifest = outside_data / "cohorts/optimalflow/labels.csv"
    quick = ("--rounds", 3, "--comparison-rounds", 1, "--curve-rounds", 1, "--workers", 1)
    [printed] = hemastream_json(
        "flow", "evaluate", manifest, "--scale", "stored", "--out", tmp_path, *quick
    )
    assert printed["cases"] == 37
    assert any("FL (1)" in warning for warning in printed["warnings"])
    with (tmp_path / "report-figures/diagnoses.csv").open(encoding="utf-8-sig") as file:
        assert [row["cases"] for row in csv.DictReader(file)] == ["31", "1", "1", "1", "3"]
