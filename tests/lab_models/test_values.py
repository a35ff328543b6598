import numpy as np
import pytest

from hemastream.errors import InputError
from hemastream.labs.values import COLUMNS, as_matrix, clean


def cleaned(**values):
    (row,), notes = clean(as_matrix([values]))
    known = {name: x for name, x in zip(COLUMNS, row, strict=True) if not np.isnan(x)}
    return known, " ".join(notes.get(0, []))


@pytest.mark.parametrize("written", [26, 33.4, 45])
def test_mchc_in_grams_per_decilitre_is_converted_and_said_to_be(written):
    values, notes = cleaned(MCHC_g_L=written)
    assert values == {"MCHC_g_L": pytest.approx(10 * written)}
    assert "g/dL" in notes


@pytest.mark.parametrize(
    ("name", "value", "label"),
    [
        ("MCHC_g_L", 21, "MCHC"),
        ("Fibrinogen_g_L", 85, "fibrinogen"),
        ("Platelets_G_L", -1, "platelets"),
        ("ANC_percent", 272, "neutrophils"),
        ("WBC_G_L", np.inf, "WBC"),
    ],
)
def test_an_impossible_value_is_left_out_and_named(name, value, label):
    values, notes = cleaned(**{name: value})
    assert values == ({"Count_unusable": 1} if label in ("WBC", "platelets") else {})
    assert f"Left out {label}" in notes


def test_the_sickest_patients_keep_their_values():
    extreme = {"WBC_G_L": 900, "Platelets_G_L": 0, "Fibrinogen_g_L": 0, "LDH_UI_L": 40_000}
    assert cleaned(**extreme) == (extreme, "")


def test_counts_and_percentages_follow_from_each_other():
    values, _ = cleaned(WBC_G_L=4, ANC_G_L=1, Monocytes_percent=5)
    assert (values["ANC_percent"], values["Monocytes_G_L"]) == (25, pytest.approx(0.2))


@pytest.mark.parametrize(("wbc", "count"), [(0, 0), (2, 3)])
def test_no_percentage_is_made_of_a_count_that_the_wbc_cannot_hold(wbc, count):
    assert "ANC_percent" not in cleaned(WBC_G_L=wbc, ANC_G_L=count)[0]


def test_a_misspelt_name_is_refused_rather_than_scored_as_missing():
    with pytest.raises(InputError, match="Unknown values: fibrinogen"):
        as_matrix([{"fibrinogen": 0.8}])
