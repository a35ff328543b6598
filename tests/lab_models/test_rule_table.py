"""The floor of plain rules, and a site's changes to it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemastream.errors import InputError
from hemastream.labs.model import LabModel
from hemastream.labs.rules.next_steps import NEXT_STEPS
from hemastream.labs.rules.rulebook import Rulebook
from hemastream.labs.rules.site import SiteRule
from hemastream.labs.rules.table import RULES
from hemastream.labs.table import read_lab_table
from hemastream.labs.values import FINDINGS, INDEX, QUANTITIES, as_matrix, describe
from hemastream_schemas.scores import URGENCY
from tests.lab_models.patients import ALL, AML, APL, HEALTHY, lacking, write_table
from tests.support.command import hemastream, hemastream_json

BUNDLED = LabModel.bundled()
REJECTED = {"Specimen_rejected": 1}
NUMBERS = {name: each for name, each in QUANTITIES.items() if name not in FINDINGS}

any_values = st.fixed_dictionaries(
    {}, optional={name: st.floats(each.low, each.high) for name, each in NUMBERS.items()}
)
any_panel = st.builds(
    dict.__or__, any_values, st.dictionaries(st.sampled_from(FINDINGS), st.sampled_from([0, 1]))
)


def blind():
    """A model that sees nothing wrong with anybody, as a bad retraining might leave it."""
    screen = BUNDLED.parts.screen
    forest = screen.forest.model_validate(screen.forest.model_dump() | {"base": [-50] * 3})
    screen = screen.model_copy(update={"forest": forest})
    return LabModel.of(BUNDLED.parts.model_copy(update={"screen": screen}))


BLIND = blind()


def with_rules(**rules):
    return BUNDLED.for_site(rules={name: SiteRule(**rule) for name, rule in rules.items()})


def documented(rule):
    conditions = [
        *(f"`{name}`" for name in rule.findings),
        *(f"`{name}` ≥ {limit:g}" for name, limit in rule.at_least.items()),
        *(f"`{name}` ≤ {limit:g}" for name, limit in rule.at_most.items()),
        *(f"no `{name}`" for name in rule.missing),
    ]
    action = f"`{rule.action}`" + (f". {rule.next_step}" if rule.next_step else "")
    return f"| `{rule.name}` | {', '.join(conditions)} | {action} | {rule.source} |"


def test_the_manual_lists_the_rules_as_they_are():
    manual = (Path(__file__).parents[2] / "docs" / "lab-methods.md").read_text("utf-8")
    assert "\n".join(["--- |", *map(documented, RULES), "\n"]) in manual


@given(
    any_panel,
    st.sampled_from(
        [
            {"Platelets_G_L": 50},
            {"WBC_G_L": 1.5},
            {"ANC_G_L": 0.5},
            {"Hb_g_L": 70},
            {"Fibrinogen_g_L": 1.0},
            {"WBC_G_L": 3.5, "Platelets_G_L": 150},
            {"WBC_G_L": 20, "Platelets_G_L": 100},
            {"No_clot": 1},
            {"Count_unusable": 1},
            {"Count_cancelled": 1, "Fibrinogen_g_L": 1.8},
            {"Count_cancelled": 1, "PT_percent": 55},
            REJECTED,
        ]
    ),
)
def test_no_model_and_no_other_result_removes_the_floor(values, sign):
    assessment = BLIND.assess(values | sign)
    assert assessment.action != "none"
    assert assessment.apl != "unlikely"


@given(any_panel, st.sampled_from([{"Promyelocytes_percent": 10}, {"Auer_rods": 1}]))
def test_what_a_microscopist_saw_alerts_by_itself_and_is_named(values, seen):
    assessment = BLIND.assess(values | seen)
    assert (assessment.action, assessment.predictive_value) == ("apl_alert", None)
    assert assessment.subtype in (None, "APL")
    assert assessment.reasons[0].startswith(("Promyelocytes", "Auer rods"))


def test_promyelocytes_outrank_a_count_that_looks_like_all():
    assert BUNDLED.assess(ALL).subtype == "ALL"
    assessment = BUNDLED.assess(ALL | {"Promyelocytes_percent": 80})
    assert (assessment.subtype, assessment.rules[0]) == (None, "promyelocytes")
    assert "promyelocytes 80 %" in " ".join(assessment.reasons)


@pytest.mark.parametrize(("blasts", "promyelocytes"), [(0, 1), (3, 3), (None, 6), (14, 9)])
def test_fewer_promyelocytes_count_as_blasts(blasts, promyelocytes):
    apart = {"Blasts_percent": blasts, "Promyelocytes_percent": promyelocytes}
    together = {"Blasts_percent": (blasts or 0) + promyelocytes}
    first, second = (BUNDLED.assess(HEALTHY | each) for each in (apart, together))
    assert (first.apl, first.rules, first.alert_score) == (
        second.apl,
        second.rules,
        second.alert_score,
    )


def test_findings_that_are_absent_change_nothing():
    assessment = BUNDLED.assess(HEALTHY | dict.fromkeys(FINDINGS, 0))
    assert (assessment.apl, assessment.action, assessment.rules) == ("unlikely", "none", ())


def test_findings_are_described_without_a_number():
    words = {describe(name, value) for name in FINDINGS for value in (0, 1)}
    assert len(words) == 2 * len(FINDINGS)
    assert not any(map(str.isdigit, "".join(words)))


def test_no_clot_with_very_low_platelets_alerts_unless_fibrinogen_was_measured():
    values = {"No_clot": 1, "Platelets_G_L": 25}
    assert BLIND.assess(values).action == "apl_alert"
    assert BLIND.assess(values | {"Fibrinogen_g_L": 4}).action == "review_smear"


@pytest.mark.parametrize(
    ("values", "action"),
    [(HEALTHY, "review_smear"), (AML, "review_smear"), (APL, "order_coagulation")],
)
def test_a_rejected_specimen_asks_for_a_repeat(values, action):
    assessment = BUNDLED.assess(values | REJECTED)
    assert (assessment.action, assessment.apl, assessment.subtype) == (action, "not_excluded", None)
    assert "repeat" in assessment.next_step
    assert any("rejected" in reason for reason in assessment.reasons)


@given(any_values)
def test_a_rejected_specimens_numbers_never_raise_an_alert(values):
    values = lacking(values, "Promyelocytes_percent", "Promyelocytes_G_L") | REJECTED
    assert BUNDLED.assess(values).action != "apl_alert"


def test_a_repeat_is_asked_for_after_an_alerts_own_step():
    assessment = BUNDLED.assess(REJECTED | {"Auer_rods": 1})
    assert assessment.next_step.startswith(NEXT_STEPS["apl_alert"])
    assert "new specimen" in assessment.next_step


def test_a_cancelled_count_beside_normal_coagulation_needs_nothing():
    values = {"Count_cancelled": 1, "Fibrinogen_g_L": 3, "PT_percent": 95}
    assert BUNDLED.assess(values).action == "none"


def test_an_impossible_count_is_followed_up():
    assert BUNDLED.assess(HEALTHY | {"Platelets_G_L": 22_000}).rules == ("count_unusable",)


@given(st.lists(any_panel, min_size=1, max_size=4))
def test_many_patients_are_judged_as_one_is(panels):
    scores = BUNDLED.score(as_matrix(panels))
    singly = [BUNDLED.assess(each) for each in panels]
    assert [ruling.names for ruling in scores.outcomes] == [each.rules for each in singly]
    assert [bool(each.rules) for each in singly] == list(scores.action != "none")
    alerts = scores.alert_score >= scores.thresholds.alert
    assert np.array_equal(alerts, scores.action == "apl_alert")


def test_a_matrix_that_ends_at_ldh_is_scored():
    matrix = as_matrix([APL, HEALTHY])[:, : INDEX["LDH_UI_L"] + 1]
    assert BUNDLED.score(matrix).action.tolist() == ["apl_alert", "none"]


def test_the_rules_change_a_results_hash_but_not_the_models_name():
    tightened = with_rules(severe_anaemia={"at_most": {"Hb_g_L": 80}})
    other_table = replace(BUNDLED, rulebook=Rulebook(RULES[1:]))
    assert len({BUNDLED.file_hash, BUNDLED.hash, tightened.hash, other_table.hash}) == 4
    assert tightened.file_hash == other_table.file_hash == BUNDLED.file_hash


STRICTER = with_rules(
    severe_thrombocytopenia={"at_most": {"Platelets_G_L": 80}, "action": "leukaemia_review"},
    specimen_rejected={"action": "order_coagulation"},
    old={"at_least": {"age": 90}, "action": "review_smear", "reason": "Old.", "next_step": "Ask."},
)


@given(any_panel)
def test_a_sites_rules_never_ask_for_less(values):
    standard, stricter = BUNDLED.assess(values), STRICTER.assess(values)
    assert URGENCY[stricter.action] >= URGENCY[standard.action]
    assert set(stricter.rules) >= set(standard.rules)


@pytest.mark.parametrize(
    ("name", "rule", "cause"),
    [
        ("severe_anaemia", {"at_most": {"Hb_g_L": 60}}, "cannot be below 70"),
        ("promyelocytes", {"at_least": {"Promyelocytes_percent": 20}}, "cannot be above 10"),
        ("auer_rods", {"action": "review_smear"}, "less urgent"),
        ("severe_anaemia", {"at_least": {"age": 18}}, "further condition on age"),
        ("severe_anaemia", {"missing": ["INR"]}, "further condition on INR"),
        ("severe_anemia", {"at_most": {"Hb_g_L": 80}}, "is new.*severe_anaemia"),
        ("severe_thrombocytopenia", {"at_most": {"Platelets_G_L": 80_000}}, "impossible limit"),
    ],
)
def test_a_site_cannot_loosen_a_rule(name, rule, cause):
    with pytest.raises(InputError, match=cause):
        with_rules(**{name: rule})


def test_a_sites_rule_comes_from_its_settings(tmp_path, monkeypatch):
    settings = tmp_path / "settings.toml"
    monkeypatch.setenv("HEMASTREAM_CONFIG", str(settings))
    rule = '[scoring.rules.high_ldh]\naction = "review_smear"\nreason = "LDH is very high."\n'
    table = write_table(tmp_path / "ward.csv", as_matrix([{"LDH_UI_L": 3000}]))
    settings.write_text(rule + "at_least = { LDH_UI_L = 2000 }")
    (scored,) = hemastream_json("labs", "score", table)
    assert (scored["rules"], scored["reasons"][0]) == (["high_ldh"], "LDH is very high.")
    settings.write_text(rule + "at_least = { LDH = 2000 }")
    assert "LDH is not one of" in hemastream("labs", "score", table, check=False).stderr


def test_every_textbook_apl_gets_an_action(outside_data):
    table = read_lab_table(outside_data / "faults" / "clinical" / "textbook-patients.csv")
    actions = dict(zip(table.ids, BUNDLED.score(table.values).action, strict=True))
    of_apl = [action for name, action in actions.items() if name.startswith("APL")]
    assert len(of_apl) == 17
    assert "none" not in of_apl


def test_under_12_percent_of_viennas_inpatients_get_an_action(outside_data):
    table = read_lab_table(outside_data / "labs" / "controls-vienna.csv")
    assert np.mean(BUNDLED.score(table.values).action != "none") < 0.12
