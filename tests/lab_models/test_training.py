from dataclasses import replace

import numpy as np
import pytest

from hemastream.errors import InputError
from hemastream.labs.model import LabModel
from hemastream.labs.training.cohort import read_cohort
from hemastream.labs.training.recipe import Recipe, cross_validate, train
from hemastream.labs.training.variants import varied_copies, without_coagulation
from hemastream.labs.values import INDEX
from tests.lab_models.patients import ALL, AML, APL, HEALTHY, SEPSIS, cohort, scattered


@pytest.fixture(scope="module")
def trained():
    return train(cohort(), Recipe())


def test_a_trained_model_names_unseen_patients(trained):
    assert [trained.assess(each).subtype for each in (ALL, AML, APL)] == ["ALL", "AML", "APL"]


def test_the_same_patients_give_the_same_model(trained):
    assert train(cohort(), Recipe()).hash == trained.hash


def test_without_controls_the_screen_is_kept(trained):
    assert trained.parts.screen.model_dump() == LabModel.bundled().parts.screen.model_dump()


def test_the_gate_holds_no_patients_row(trained):
    gate = trained.parts.gate
    points = np.vstack([each.neighbourhood.points for each in gate.subtypes])
    distances = np.linalg.norm(gate.scaling(cohort().values)[:, None] - points, axis=2)
    assert distances.min() > 0.05


def test_controls_train_a_screen_that_meets_its_budget_on_new_ones():
    def inpatients(count, seed):
        return np.vstack([scattered(each, count, seed) for each in (HEALTHY, SEPSIS)])

    model = train(cohort(), Recipe(inpatients(500, seed=1)))
    assert model.thresholds != LabModel.bundled().thresholds
    assert np.mean(model.score(scattered(APL, 200, seed=7)).action == "apl_alert") > 0.9
    assert np.mean(model.score(inpatients(1000, seed=8)).action == "apl_alert") <= 0.003


def test_paediatric_training_adds_an_opinion_and_changes_no_alert():
    children = cohort(35, age=7)
    model = train(children.select(children.subtypes < 2), Recipe(paediatric=True))
    bundled = LabModel.bundled()
    child = model.assess(ALL | {"age": 7})
    assert child.paediatric["ALL"] > 0.8
    assert child.probabilities == bundled.assess(ALL | {"age": 7}).probabilities
    assert model.assess(APL | {"age": 7}).action == "apl_alert"


def test_cross_validation_leaves_out_whole_centres_and_cannot_predict_shuffled_diagnoses():
    patients = cohort(60)
    patients = replace(patients, subtypes=np.random.default_rng(0).permutation(patients.subtypes))
    held_out = cross_validate(patients, Recipe())
    left_out = sorted("".join(set(patients.centres[fold.patients])) for fold in held_out.folds)
    assert (held_out.by_centre, left_out) == (True, ["north", "south", "west"])
    called = held_out.score_patients(patients.values).probabilities.argmax(axis=1)
    assert np.mean(called == patients.subtypes) < 0.42


def test_a_centre_that_holds_all_of_a_subtype_is_not_left_out_whole():
    patients = cohort()
    patients.centres[patients.subtypes == 2] = "north"
    everyone = np.ones(len(patients), dtype=bool)
    assert patients.folds_by_centre(everyone) is None
    assert np.bincount(patients.folds(everyone)[patients.subtypes == 2]).tolist() == [9] * 5


def test_the_smallest_cohort_allowed_trains_even_if_nobody_had_an_ldh():
    patients = cohort(28, centres=("",), LDH_UI_L=None)
    smallest = patients.select(np.arange(len(patients)) < 61)
    assert train(smallest, Recipe()).assess(APL).action == "apl_alert"


@pytest.mark.parametrize(
    ("patients", "recipe", "message"),
    [
        (cohort(10), Recipe(), "needs 60 adults.*There are 30"),
        (cohort(), Recipe(paediatric=True), "needs 60 children"),
        (cohort(), Recipe(scattered(HEALTHY, 200)), "needs 1,000 controls"),
        (cohort(), Recipe(without_coagulation(scattered(HEALTHY, 1000))), "half of the controls"),
    ],
)
def test_data_that_cannot_give_a_sound_model_are_refused(patients, recipe, message):
    with pytest.raises(InputError, match=message):
        train(patients, recipe)


def test_rows_left_out_of_a_cohort_are_counted():
    rows = ["a,apl,1,2,90,3", "a,APL,1,2,90,3", "b,CLL,1,2,90,3", "c,AML,1,,,", "d,B-ALL,1,2,90,3"]
    table = "\n".join(["id,Diagnosis,age,Platelets_G_L,MCV_fL,Fibrinogen_g_L", *rows])
    patients, remarks = read_cohort(table.encode())
    assert patients.subtypes.tolist() == [2, 0]
    assert [remark.endswith(": 1.") for remark in remarks] == [True] * 3


def test_a_column_in_the_wrong_unit_is_refused_and_a_slip_is_counted():
    def read(*fibrinogens):
        rows = [f"APL,40,20,90,{value}" for value in fibrinogens]
        headings = "diagnosis,age,Platelets_G_L,MCV_fL,Fibrinogen_g_L"
        return read_cohort("\n".join([headings, *rows, ""]).encode())

    _, remarks = read(1.2, 2, 310)
    assert "Impossible values of Fibrinogen_g_L left out of the patients: 1." in remarks
    with pytest.raises(InputError, match="Fibrinogen_g_L is impossible in 3 of the 3"):
        read(120, 200, 310)


def test_training_copies_lack_results_at_the_same_rate_whoever_they_are_of():
    rng = np.random.default_rng(0)
    sick, well = (varied_copies(scattered(each, 50), 100, rng) for each in (APL, HEALTHY))
    measured = [INDEX[name] for name in HEALTHY]
    sick_rates, well_rates = (np.isnan(each[:, measured]).mean(axis=0) for each in (sick, well))
    assert sick_rates.min() > 0
    np.testing.assert_allclose(sick_rates, well_rates, atol=0.03)
