"""These hold whichever subtype model is in use."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemastream.labs.rules.limits import ESSENTIAL
from hemastream.labs.values import COLUMNS, QUANTITIES
from tests.lab_models.patients import ALL, AML, APL, HEALTHY, SEPSIS, lacking, like_healthy

COAGULATION = ("Fibrinogen_g_L", "PT_percent")
DIFFERENTIAL = ("ANC_G_L", "Lymphocytes_G_L", "Monocytes_G_L")

any_panel = st.fixed_dictionaries(
    {}, optional={name: st.floats(each.low, each.high) for name, each in QUANTITIES.items()}
)


@pytest.mark.parametrize(
    "values",
    [
        APL,
        APL | {"age": 4},
        lacking(APL, "age", "LDH_UI_L", "MCV_fL", "MCHC_g_L"),
        lacking(APL, *DIFFERENTIAL),
        lacking(APL, "PT_percent"),
        lacking(APL, "Fibrinogen_g_L"),
        lacking(APL, "Platelets_G_L"),
        APL | {"WBC_G_L": 60, "ANC_G_L": 57, "Fibrinogen_g_L": 1.0},
        APL | {"WBC_G_L": 60, "Monocytes_G_L": 57, "Fibrinogen_g_L": 1.0},
        APL | {"WBC_G_L": 420, "LDH_UI_L": 9000},
        APL | {"WBC_G_L": 0.3, "ANC_G_L": 0.0, "Lymphocytes_G_L": 0.25},
        {"Platelets_G_L": 15, "Fibrinogen_g_L": 0.6},
        {"Blasts_percent": 80, "Fibrinogen_g_L": 0.7, "INR": 1.8},
    ],
)
def test_apl_alerts_however_it_is_reported(either_model, values):
    assessment = either_model.assess(values)
    assert (assessment.apl, assessment.action) == ("suspected", "apl_alert")
    assert 0 < assessment.predictive_value < 1
    assert "platelets" in " ".join(assessment.reasons)


@pytest.mark.parametrize(
    "values",
    [
        HEALTHY,
        SEPSIS,
        HEALTHY | {"PT_percent": 24},
        like_healthy(11, 2.2, 7.6, 0.8, 380, age=1, MCV_fL=76, Fibrinogen_g_L=2.2, LDH_UI_L=320),
        like_healthy(15, 8, 5, 1.4, 240, age=0, MCV_fL=108, Fibrinogen_g_L=1.7, PT_percent=55),
    ],
    ids=["healthy", "sepsis", "warfarin", "infant", "newborn"],
)
def test_ordinary_patients_call_for_nothing(either_model, values):
    for panel in (values, lacking(values, *COAGULATION), lacking(values, *DIFFERENTIAL)):
        assessment = either_model.assess(panel)
        assert (assessment.action, assessment.subtype) == ("none", None)


def test_a_full_normal_panel_makes_apl_unlikely(either_model):
    assert either_model.assess(HEALTHY).apl == "unlikely"


@pytest.mark.parametrize("values", [AML, ALL])
def test_other_leukaemias_go_to_review(either_model, values):
    assert either_model.assess(values).action == "leukaemia_review"


@pytest.mark.parametrize(
    "values",
    [
        APL,
        AML,
        ALL,
        {"WBC_G_L": 180},
        {"WBC_G_L": 60, "Platelets_G_L": 160},
        {"WBC_G_L": 30, "Platelets_G_L": 90},
        {"Blasts_percent": 12},
    ],
)
def test_a_leukaemic_count_asks_for_coagulation_and_names_no_subtype(either_model, values):
    assessment = either_model.assess(lacking(values, *COAGULATION))
    assert (assessment.apl, assessment.action) == ("not_excluded", "order_coagulation")
    assert assessment.subtype is None


@pytest.mark.parametrize("gap", ["MCV_fL", "LDH_UI_L", "age", "Monocytes_G_L"])
def test_a_gap_in_the_panel_is_no_evidence_for_a_subtype(either_model, gap):
    assessment = either_model.assess(lacking(ALL, gap))
    assert (assessment.action, assessment.subtype) == ("leukaemia_review", None)
    assert any(note.endswith(f"without {QUANTITIES[gap].label}.") for note in assessment.notes)


def test_the_values_that_keep_apl_from_being_excluded_are_named(either_model):
    assessment = either_model.assess(HEALTHY | {"Fibrinogen_g_L": 0.5})
    assert "fibrinogen 0.5 g/L" in assessment.reasons[1]


def test_half_a_coagulation_panel_asks_for_the_other_half(either_model):
    assessment = either_model.assess(lacking(AML, "Fibrinogen_g_L"))
    assert assessment.action == "order_coagulation"
    assert "without fibrinogen." in assessment.reasons[-1]


def test_the_gate_withholds_the_subtype_but_never_the_alert(either_model):
    extreme = {"WBC_G_L": 600, "Lymphocytes_G_L": 90, "MCV_fL": 55, "LDH_UI_L": 60_000}
    assessment = either_model.assess(APL | extreme | {"Fibrinogen_g_L": 0.2, "PT_percent": 8})
    assert (assessment.outlier, assessment.subtype) == (True, None)
    assert assessment.action == "apl_alert"
    assert "Atypical" in assessment.reasons[-1]


def test_a_milder_coagulopathy_with_a_normal_differential_still_gets_a_smear(either_model):
    assessment = either_model.assess(HEALTHY | {"Fibrinogen_g_L": 1.4, "Platelets_G_L": 90})
    assert (assessment.apl, assessment.action) == ("not_excluded", "leukaemia_review")


@pytest.mark.parametrize(
    "values",
    [
        like_healthy(3.4, 2.2, 0.8, 0.3, 140),
        HEALTHY | {"Fibrinogen_g_L": 1.4},
        HEALTHY | {"Platelets_G_L": 45},
        HEALTHY | {"Blasts_percent": 1},
    ],
)
def test_one_sign_of_apl_is_enough_not_to_exclude_it(either_model, values):
    assert either_model.assess(values).apl == "not_excluded"


def test_an_inr_counts_towards_the_alert_and_is_marked_as_estimated(either_model):
    without_pt = lacking(APL, *COAGULATION)
    assessment = either_model.assess(without_pt | {"INR": 1.7})
    assert assessment.action == "apl_alert"
    assert "estimated from the INR" in assessment.notes[0]
    assert either_model.assess(APL | {"INR": 1.0}).values["PT_percent"] == APL["PT_percent"]


def test_uncalibrated_seconds_are_not_guessed_at(either_model):
    assessment = either_model.assess(lacking(HEALTHY, "PT_percent") | {"PT_s": 12})
    assert assessment.apl == "not_excluded"
    assert "needs a calibration" in assessment.notes[0]


def test_a_value_in_the_wrong_unit_gives_no_reassurance(either_model):
    assert either_model.assess(HEALTHY | {"Fibrinogen_g_L": 80}).apl == "not_excluded"


def test_too_little_known_gives_no_probabilities(either_model):
    assessment = either_model.assess({"age": 50, "LDH_UI_L": 300})
    assert (assessment.probabilities, assessment.contributions) == (None, {})
    assert (assessment.leukaemia_probability, assessment.outlier) == (None, False)


def test_the_studys_rules_are_notes_and_silence_nothing(either_model):
    assessment = either_model.assess(APL | {"ANC_G_L": 1.5, "Fibrinogen_g_L": 0.9})
    assert "WBC below 3 with neutrophils above 50%" in assessment.notes[-1]
    assert assessment.action == "apl_alert"


@given(any_panel, st.sampled_from(ESSENTIAL))
def test_apl_is_never_unlikely_without_each_essential_result(either_model, values, missing):
    assert either_model.assess(lacking(values, missing, "INR")).apl != "unlikely"


@given(any_panel, st.floats(0, 1), st.floats(0, 50))
def test_nothing_vetoes_a_clear_coagulopathy(either_model, values, fibrinogen, platelets):
    values |= {"Fibrinogen_g_L": fibrinogen, "Platelets_G_L": platelets, "Specimen_rejected": 0}
    assert either_model.for_site(alert_threshold=1).assess(values).action == "apl_alert"


@given(st.dictionaries(st.sampled_from(COLUMNS), st.floats() | st.none()))
def test_any_numbers_at_all_give_a_consistent_assessment(either_model, values):
    assessment = either_model.assess(values)
    assert (assessment.apl == "suspected") == (assessment.action == "apl_alert")
    assert assessment.reasons or (assessment.apl, assessment.action) == ("unlikely", "none")
