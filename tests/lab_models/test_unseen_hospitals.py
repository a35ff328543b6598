"""The bundled screen on real patients from hospitals that it never trained on."""

import numpy as np
import pytest

from hemastream.labs.table import read_lab_table
from hemastream.labs.training.variants import reaches_a_doctor


@pytest.mark.parametrize("name", ["tongji", "mimic3demo", "mimic4demo", "eicudemo"])
def test_few_inpatients_elsewhere_alert(either_model, outside_data, name):
    table = read_lab_table(outside_data / "labs" / f"controls-{name}.csv")
    action = either_model.score(table.values).action
    assert np.mean(action == "apl_alert") < 0.02
    assert np.mean(reaches_a_doctor(action)) < 0.05
    assert np.mean(action != "none") < 0.12


def test_american_leukaemias_without_coagulation_get_it_ordered(either_model, outside_data):
    table = read_lab_table(outside_data / "labs" / "leukaemia-beataml.csv")
    scores = either_model.score(table.values)
    is_apl = np.array(table.cells.column("diagnosis")) == "APL"
    assert set(scores.apl) == {"not_excluded"}
    assert np.mean(scores.action[is_apl] == "order_coagulation") >= 0.85
    assert np.mean(scores.action == "order_coagulation") >= 0.85
