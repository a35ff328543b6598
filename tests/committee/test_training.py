import json
from dataclasses import replace

import numpy as np
import pytest

from hemastream.errors import InputError
from hemastream.flow import training
from hemastream.flow.model import FlowModel
from hemastream.flow.simulation import simulate_cohort
from hemastream.flow.training import fit, train
from tests.committee.cohorts import EVENTS, clear_case, cohort, diagnose, model


def small(count, **options):
    return simulate_cohort(count, 53, events=1000, mix={"normal": 3, "CLL": 2}, **options)


def unreadable():
    raise InputError("The file is cut short.")


@pytest.fixture
def saved(tmp_path):
    model().save(tmp_path)
    return tmp_path


def test_the_same_cases_give_the_same_model():
    first, again, other = (fit(cohort().subset(range(n))) for n in (40, 40, 41))
    assert first.hash == again.hash != other.hash


def test_a_saved_model_gives_the_same_diagnosis(saved):
    loaded = FlowModel.load(saved)
    assert diagnose(clear_case("CLL"), loaded) == diagnose(clear_case("CLL"))
    assert loaded.card == (saved / "model-card.md").read_text(encoding="utf-8")
    assert loaded.simulated
    assert "Trained on simulated cases" in loaded.card


def test_a_saved_model_holds_no_case_id_and_no_row_for_each_case(saved):
    assert not any(b"SIM-" in file.read_bytes() for file in saved.iterdir())
    learned_from = len(cohort().cases) - len(model().left_out)
    with np.load(saved / "arrays.npz") as arrays:
        assert not any(learned_from in array.shape for array in arrays.values())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 3}, "version 3"),
        ({"format": "x"}, "not a flow model"),
        ({"hash": ""}, "changed"),
    ],
)
def test_an_unknown_or_altered_model_is_refused(saved, change, cause):
    file = saved / "model.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | change))
    with pytest.raises(InputError, match=cause):
        FlowModel.load(saved)


@pytest.mark.parametrize("name", ["model.json", "arrays.npz"])
def test_a_half_copied_model_is_refused(saved, name):
    (saved / name).write_bytes((saved / name).read_bytes()[:3000])
    with pytest.raises(InputError, match="damaged"):
        FlowModel.load(saved)


def test_the_smallest_training_set_gives_a_model_that_trusts_nothing():
    assert diagnose(clear_case("CLL"), train(small(5))).trust == "challenging"


@pytest.mark.parametrize(
    ("cases", "cause"),
    [
        (small(3), "at least 3 normal and 2 abnormal"),
        ([replace(case, diagnosis="") for case in small(9)], "first is SIM-53-0001"),
        ([replace(case, read=unreadable) for case in small(9)], "cut short"),
        (small(9) + [replace(c, diagnosis=c.case_id) for c in small(50)], "limit is 40"),
    ],
)
def test_an_unusable_training_set_is_refused_with_the_cause(cases, cause):
    with pytest.raises(InputError, match=cause):
        train(cases)


def test_unreadable_incomplete_and_atypical_cases_are_left_out_and_listed():
    cases = simulate_cohort(60, 54, events=EVENTS // 2, mix={"normal": 1, "CLL": 1})
    whole = cases[1].read
    cases[0] = replace(cases[0], read=unreadable)
    cases[1] = replace(cases[1], tube_names=("1", "2"), read=lambda: whole()[:2])
    cases += simulate_cohort(1, 55, events=EVENTS // 2, spoil="clog", mix={"normal": 1})
    reasons = {case.case_id: case.reason for case in train(cases).left_out}
    assert "cut short" in reasons.pop("SIM-54-0001")
    assert "tube 3" in reasons.pop("SIM-54-0002")
    assert "clog" in reasons.pop("SIM-55-0001")
    assert len(reasons) <= 3
    assert len(train(cases, tile_mining=False).left_out) == 2


def test_a_large_archive_is_thinned_in_its_common_classes_only(monkeypatch):
    monkeypatch.setattr(training, "MOST_REPRESENTATIVES", 100)
    record = fit(cohort().subset(range(150)), tile_mining=False).knowledge.record
    used = np.sum(record.confusion, axis=1)
    assert 95 < used.sum() + record.excused <= 100
    # Below the cap, a class loses only cases whose label is suspect.
    assert np.sum(np.minimum(record.given, used.max()) - used) == record.excused
