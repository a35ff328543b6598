"""Archives as laboratories keep them: with wrong labels, and with screened normal cases."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from hemastream.errors import InputError
from hemastream.flow.cases.grouping import LabelledCase
from hemastream.flow.cohort import summarise_cohort
from hemastream.flow.committee.suspects import contradicted, excusable
from hemastream.flow.model import FlowModel
from hemastream.flow.overview import screen_case
from hemastream.flow.preparation.summary import CaseSummary
from hemastream.flow.scoring import score_case, screening
from hemastream.flow.simulation import simulate_cohort
from hemastream.flow.training import fit, train
from tests.committee.cohorts import clear_case, cohort, judge, model, unseen


def first_tube(summary):
    return CaseSummary({"1": summary.tubes["1"]})


def screened(case):
    return replace(case, tube_names=("1",), read=lambda: case.read()[:1])


@cache
def screening_model():
    """No normal case has a second tube, so having one is a perfect sign of disease."""
    cases = [
        replace(case, summary=first_tube(case.summary)) if case.diagnosis == "normal" else case
        for case in cohort().cases
    ]
    return fit(replace(cohort(), cases=cases))


def test_wrong_labels_are_listed_and_leave_calls_confident_and_right():
    cases, wrong = list(cohort().cases), set()
    for position in range(0, len(cases), 24):
        case = cases[position]
        others = [label for label in ("normal", "MCL", "FL", "HCL") if label != case.diagnosis]
        cases[position] = replace(case, diagnosis=others[len(wrong) % 3])
        wrong.add(case.case_id)
    noisy = fit(replace(cohort(), cases=cases))
    listed = {suspect.case_id for suspect in noisy.suspects}
    assert len(listed & wrong) >= 7
    assert len(listed - wrong) <= 4
    assert f"Suspect labels: {len(listed)}" in noisy.card
    said = [(truth, judge(summary, noisy)) for truth, summary in unseen()]
    right = [each.label == truth for truth, each in said if each.trust == "confident"]
    assert len(right) >= 0.55 * len(said)
    assert np.mean(right) >= 0.98


@pytest.mark.parametrize(
    ("confusions", "excused"),
    [
        pytest.param({(0, 1): 3, (1, 2): 3, (2, 0): 3}, 9, id="scattered slips"),
        pytest.param({(1, 0): 2, (2, 0): 2}, 0, id="only missed clones"),
        pytest.param({(0, 1): 3, (2, 0): 12}, 3, id="more missed than slips explain"),
        pytest.param({(0, 1): 3, (1, 2): 20}, 3, id="a hard class"),
        pytest.param({(label, (label + 1) % 4): 12 for label in range(4)}, 0, id="too many"),
    ],
)
def test_only_few_and_scattered_suspects_are_excused(confusions, excused):
    classes = np.repeat(np.arange(4), 100)
    calls = classes.copy()
    for (label, called), count in confusions.items():
        calls[100 * label : 100 * label + count] = called
    probabilities = np.eye(4)[calls]
    assert excusable(contradicted(probabilities, classes), probabilities, classes).sum() == excused


def test_the_tubes_that_a_case_has_do_not_give_its_diagnosis_away():
    trained = screening_model()
    for cut in (first_tube, lambda summary: summary):
        said = [(truth == "NC", judge(cut(summary), trained).normal) for truth, summary in unseen()]
        assert np.mean([called for normal, called in said if normal]) >= 0.9
        assert np.mean([called for normal, called in said if not normal]) <= 0.06


def test_tubes_without_controls_still_name_the_disease(tmp_path):
    screening_model().save(tmp_path)
    loaded = FlowModel.load(tmp_path)
    assert np.mean([judge(summary, loaded).label == truth for truth, summary in unseen()]) >= 0.88
    assert "Tube 2 had too few controls" in loaded.card


def test_the_panel_keeps_its_further_tubes_when_most_cases_were_only_screened():
    cases = simulate_cohort(30, 56, events=1000, mix={"normal": 4, "CLL": 1})
    cases = [screened(case) if case.diagnosis == "normal" else case for case in cases]
    archive = summarise_cohort(cases)
    assert (archive.panel.tube_names, archive.left_out) == (("1", "2", "3"), [])
    assert archive.shared_tubes().panel.tube_names == ("1",)
    assert fit(archive).knowledge.record.screened == 24


def test_too_few_worked_up_cases_are_refused_with_the_cause():
    cases = simulate_cohort(15, 56, events=1000, mix={"normal": 4, "CLL": 1})
    with pytest.raises(InputError, match="further tubes need 2 abnormal cases"):
        train([screened(case) if case.diagnosis == "CLL" else case for case in cases])


def screen(tubes, screening_tube="1"):
    case = LabelledCase("A", "", ("1",), lambda: tubes[:1])
    return score_case([model()], case, screening_tube).case


def test_a_normal_screening_tube_completes_its_case():
    case = screen(clear_case("normal"))
    assert (case.status, case.problems, case.quality.missing_tubes) == ("complete", (), ())
    assert case.diagnosis.normal
    assert case.diagnosis.trust != "challenging"


@pytest.mark.parametrize(
    ("diagnosis", "setting"), [("CLL", "1"), ("normal", None), ("normal", "2")]
)
def test_any_other_single_tube_leaves_its_case_incomplete(diagnosis, setting):
    case = screen(clear_case(diagnosis), setting)
    assert case.status == "incomplete"
    assert "Tube 2 is missing." in case.diagnosis.doubts


def test_a_finding_of_the_overview_keeps_a_normal_screening_tube_incomplete(monkeypatch):
    of_a_lymphoma = screen_case({"1": clear_case("CLL")[0]})
    monkeypatch.setattr(screening, "screen", lambda *_: (of_a_lymphoma, ""))
    assert screen(clear_case("normal")).status == "incomplete"
