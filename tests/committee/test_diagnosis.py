from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import matthews_corrcoef

from hemastream.errors import InputError
from hemastream.flow.committee.doubts import Doubt, Reason
from hemastream.flow.committee.labels import assign_classes
from hemastream.flow.committee.novelty.checks import largest_deviation
from hemastream.flow.training import fit
from hemastream.validation.flow.baselines import Citrus, ClusterForest
from tests.committee.cohorts import (
    clear_case,
    cohort,
    column,
    described,
    diagnose,
    judge,
    model,
    unseen,
    with_events,
)


@pytest.fixture(scope="module")
def calls():
    return [(truth, judge(summary, model())) for truth, summary in unseen()]


def test_new_patients_are_classified_better_than_by_either_baseline(calls):
    truth = [label for label, _ in calls]
    own = matthews_corrcoef(truth, [diagnosis.label for _, diagnosis in calls])
    assert own > 0.88
    labels = assign_classes([case.diagnosis for case in cohort().cases]).of_cases
    for baseline, floor in ((ClusterForest, 0.6), (Citrus, 0.2)):
        fitted = baseline.fit([case.summary for case in cohort().cases], labels)
        assert floor < matthews_corrcoef(truth, fitted.predict([s for _, s in unseen()])) < own


def test_confident_calls_are_common_and_right(calls):
    right = [truth == d.label for truth, d in calls if d.trust == "confident"]
    assert len(right) > len(calls) / 2
    assert np.mean(right) > 0.98


def test_every_lesser_degree_of_trust_is_explained(calls):
    assert all(bool(d.doubts) == (d.trust != "confident") for _, d in calls)


def test_normal_is_never_called_while_disease_is_likelier(calls):
    assert all(d.probabilities["NC"] > 0.5 for _, d in calls if d.normal)


def test_a_normal_call_reassures_only_from_nine_chances_in_ten(calls):
    reassuring = [d for _, d in calls if d.normal and d.trust != "challenging"]
    assert min(d.probabilities["NC"] for d in reassuring) >= 0.9


def test_doubts_call_the_normal_class_normal(calls):
    assert not any("NC" in doubt for _, d in calls for doubt in d.doubts)


def test_a_few_stray_cells_are_no_lopsided_split():
    controls = [summary for truth, summary in unseen() if truth == "NC"]
    experts = model().knowledge.committee.experts
    assert max(largest_deviation(experts.measure(summary))[0] for summary in controls) < 20


def test_a_clear_clone_that_no_expert_knows_is_not_called_normal():
    known = [i for i, case in enumerate(cohort().cases) if case.diagnosis in ("normal", "CLL")]
    ignorant = fit(cohort().subset(known))
    said = [judge(summary, ignorant) for truth, summary in unseen() if truth in ("HCL", "FL")]
    overruled = [each for each in said if Doubt(Reason.OVERRULED).sentence in each.doubts]
    assert overruled
    for each in overruled:
        assert (each.normal, each.trust) == (False, "challenging")
        assert each.populations[0].speaks_for == "unknown"
    controls = [judge(summary, ignorant) for truth, summary in unseen() if truth == "NC"]
    assert not any(Doubt(Reason.OVERRULED).sentence in each.doubts for each in controls)


def test_a_model_of_simulated_cases_judges_no_measured_tube():
    first, *others = clear_case("CLL")
    quality = model().check(model().prepare([first, *others]))
    prepared = model().prepare([described(first, simulated=False), *others])
    with pytest.raises(InputError, match="only simulated"):
        model().check(prepared)
    with pytest.raises(InputError, match="only simulated"):
        model().diagnose(prepared.summary, quality)


def test_the_parent_gate_finds_the_b_cells():
    for control in model().knowledge.controls:
        first = control.gate.conditions(control.tube.markers)[0]
        assert (first.marker, first.high) == ("CD19", 255)


def test_experts_sit_at_every_level_and_hairy_cells_are_sought_where_cd103_is():
    votes = diagnose(clear_case("HCL")).votes
    assert [vote.tube for vote in votes if vote.level == "L1"] == list("112233")
    assert [vote.tube for vote in votes if vote.expert == "CLL-like"] == list("123")
    assert [(v.tube, v.opinion) for v in votes if v.expert == "HCL"] == [("2", "HCL")]
    assert sum(vote.weight for vote in votes if vote.level == "L1") == pytest.approx(1)


def test_the_explanation_is_what_the_decision_used():
    tubes = clear_case("CLL")
    prepared, diagnosis = model().prepare(tubes), diagnose(tubes)
    weights = [population.weight for population in diagnosis.populations]
    assert weights == sorted(weights, reverse=True)
    assert 0.5 < sum(weights) <= 1
    top = diagnosis.populations[0]
    assert top.share_of_events == prepared.mask(top).mean() > top.controls_high_of_events

    without = {tube: with_events(p.source, p.source.events) for tube, p in prepared.tubes.items()}
    for tube in without:
        named = [prepared.mask(p) for p in diagnosis.populations if p.tube == tube]
        if named:
            kept = without[tube].events[~np.any(named, axis=0)]
            without[tube] = with_events(without[tube], kept)
    remaining = diagnose(list(without.values())).populations[0]
    assert remaining.share_of_events < top.share_of_events / 3


def test_a_case_and_its_summary_get_the_same_decision():
    tubes = clear_case("MCL")
    from_summary = judge(model().prepare(tubes).summary, model())
    assert diagnose(tubes).probabilities == from_summary.probabilities


def test_the_number_of_events_is_no_evidence():
    tubes = clear_case("CLL")
    prepared = model().prepare(tubes).summary
    fewer = {
        name: replace(tube, acquisition=replace(tube.acquisition, events=4000))
        for name, tube in prepared.tubes.items()
    }
    assert (
        judge(replace(prepared, tubes=fewer), model()).probabilities
        == diagnose(tubes).probabilities
    )


@pytest.mark.parametrize(("diagnosis", "trust"), [("normal", "challenging"), ("CLL", "probable")])
def test_an_incomplete_or_atypical_case_is_scored_but_never_confident(diagnosis, trust):
    tubes = clear_case(diagnosis)
    atypical = [*tubes[:2], described(tubes[2], compensation="unusable")]
    for flawed, doubt in ((tubes[:2], "Tube 3 is missing."), (atypical, "Tube 3 is atypical.")):
        said = diagnose(flawed)
        assert said.label == diagnose(tubes).label
        assert said.trust in (trust, "challenging")
        assert doubt in said.doubts


def test_a_population_outside_the_gate_is_shown_and_never_a_reassurance():
    first, second, third = clear_case("normal")
    events = third.events.copy()
    lymphocytes = np.flatnonzero(events[:, column(third, "CD3")] > 8000)[:250]
    for marker in ("CD56", "HLA-DR"):
        events[lymphocytes, column(third, marker)] += 90_000
    said = diagnose([first, second, with_events(third, events)])
    assert said.trust == "challenging"
    assert any(p.speaks_for == "unknown" and p.tube == "3" for p in said.populations)


@pytest.mark.parametrize("unknown", ["HCL", "FL"])
def test_a_disease_left_out_of_training_is_never_a_confident_normal(unknown):
    known = [i for i, case in enumerate(cohort().cases) if case.diagnosis != unknown]
    ignorant = fit(cohort().subset(known))
    said = [judge(summary, ignorant) for truth, summary in unseen() if truth == unknown]
    assert not any(each.normal and each.trust == "confident" for each in said)
    assert np.mean([each.trust == "challenging" for each in said]) > 0.5


def test_shuffled_labels_earn_no_confidence():
    cases = cohort().cases[:160]
    labels = np.random.default_rng(0).permutation([case.diagnosis for case in cases]).tolist()
    shuffled = [replace(case, diagnosis=label) for case, label in zip(cases, labels, strict=True)]
    guessing = fit(replace(cohort(), cases=shuffled))
    assert {judge(summary, guessing).trust for _, summary in unseen()[:60]} == {"challenging"}


@pytest.mark.parametrize("damage", ["one event", "no signal", "only B cells", "not numbers"])
def test_a_degenerate_tube_is_atypical_and_raises_nothing(damage):
    tubes = clear_case("CLL")
    gate = model().knowledge.controls[0].gate.conditions(model().panel.tube("1").markers)
    events = {
        "one event": tubes[0].events[:1],
        "no signal": np.zeros_like(tubes[0].events),
        "only B cells": tubes[0].events[model().prepare(tubes).tubes["1"].mask(gate)],
        "not numbers": np.full_like(tubes[0].events, np.nan),
    }[damage]
    said = diagnose([with_events(tubes[0], events), *tubes[1:]])
    assert "Tube 1 is atypical." in said.doubts
    assert sum(said.probabilities.values()) == pytest.approx(1)
