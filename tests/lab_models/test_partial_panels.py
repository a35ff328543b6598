from hemastream.labs.model import LabModel
from hemastream.labs.training.variants import tallies
from hemastream.validation.lab_training.comparison import Comparison, Performance
from tests.lab_models.patients import APL, HEALTHY, scattered
from tests.lab_models.test_rule_table import BLIND, with_rules


def performance(model):
    measured = Performance({}, {})
    for typical, is_apl in ((APL, True), (HEALTHY, False)):
        patients = scattered(typical, 40)
        measured.count(tallies(lambda rows: model.score(rows).action, patients, is_apl=is_apl))
    return measured


def warnings(new):
    return list(Comparison(True, performance(new), performance(LabModel.bundled())).warnings())


def test_a_model_that_loses_apl_on_partial_panels_is_said_to_be_worse():
    said = "\n".join(warnings(BLIND))
    assert "'no coagulation': 0 of 40 APL with a doctor called, against 40." in said
    assert "any action" not in said


def test_so_is_one_that_flags_more_controls():
    said = "\n".join(warnings(with_rules(severe_leukopenia={"at_most": {"WBC_G_L": 9}})))
    assert "controls with any action, against 0." in said


def test_an_equal_model_draws_no_warning():
    assert warnings(LabModel.bundled()) == []
