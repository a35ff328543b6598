"""With the bundled model: what earlier counts may change, and what they may not."""

import random
from pathlib import Path

import pytest

from hemastream.labs.admissions import History, add_result, score_results
from hemastream.labs.admissions.context import REMEMBERED_COUNTS
from hemastream.labs.model import LabModel
from hemastream.labs.rules.context import CONTEXT_RULES
from hemastream.labs.rules.site import SiteRule
from hemastream_schemas.scores import URGENCY
from tests.admissions.ward import result

NORMAL = {"WBC_G_L": 8, "ANC_percent": 65, "Platelets_G_L": 250}
SEPTIC = {"WBC_G_L": 14, "ANC_percent": 88, "Platelets_G_L": 70}
CONSUMED = SEPTIC | {"Platelets_G_L": 30, "Fibrinogen_g_L": 0.8, "INR": 2}
APL = CONSUMED | {"WBC_G_L": 2, "ANC_percent": 15}
CHRONIC = {"WBC_G_L": 140, "Platelets_G_L": 160}


def on_day(day, values, **fields):
    return result(24 * day, values, specimen=f"S{day}", **fields)


def assessed(*results, model=None):
    """The latest admission."""
    return score_results(results, model or LabModel.bundled())[-1].assessment


def streamed(*results):
    """The scores, with the history stored and read again between results."""
    history, published = History(), []
    for each in results:
        history, scores = add_result(history, each, LabModel.bundled())
        history = History.model_validate_json(history.model_dump_json())
        published += scores
    return history, published


def pages(scores):
    return [each for each in scores if URGENCY[each.assessment.action] > URGENCY["review_smear"]]


def test_the_manual_lists_every_context_rule_with_its_source():
    manual = (Path(__file__).parents[2] / "docs" / "lab-methods.md").read_text("utf-8")
    for rule in CONTEXT_RULES:
        (row,) = (line for line in manual.splitlines() if line.startswith(f"| `{rule.name}` |"))
        assert row.endswith(f"| {rule.source} |")


def test_consumption_on_the_ward_goes_to_the_bench_and_says_why():
    moved = assessed(on_day(0, NORMAL), on_day(2, SEPTIC), on_day(6, CONSUMED))
    assert (moved.action, moved.action_without_context) == ("review_smear", "apl_alert")
    assert (moved.apl, moved.predictive_value) == ("not_excluded", None)
    assert "platelets 250" in moved.context[1]
    assert moved.alert_score == assessed(on_day(6, CONSUMED)).alert_score


@pytest.mark.parametrize("earlier", [{"Platelets_G_L": 120}, {"Fibrinogen_g_L": 4}])
def test_neutrophils_count_only_with_earlier_platelets_or_fibrinogen(earlier):
    assert assessed(on_day(0, SEPTIC | earlier), on_day(4, CONSUMED)).action == "review_smear"
    assert assessed(on_day(0, SEPTIC), on_day(4, CONSUMED)).action == "apl_alert"


def test_a_finding_late_in_a_series_goes_to_the_bench():
    series = [on_day(day, SEPTIC | {"Fibrinogen_g_L": 2.5}) for day in range(0, 12, 2)]
    assert assessed(*series, on_day(12, CONSUMED)).action == "review_smear"
    assert assessed(*series[2:], on_day(12, CONSUMED)).action == "apl_alert"


@pytest.mark.parametrize("days_before", [0.1, 5, 7, 14, 60])
def test_a_normal_count_from_last_week_or_this_hour_casts_no_doubt(days_before):
    assert assessed(on_day(-days_before, NORMAL), on_day(0, CONSUMED)).action == "apl_alert"


def test_an_apl_that_arrives_with_a_moderate_count_and_worsens_alerts():
    moderate = {"WBC_G_L": 4.5, "ANC_percent": 55, "Platelets_G_L": 130, "Fibrinogen_g_L": 3}
    assert assessed(on_day(0, moderate), on_day(3, CONSUMED)).action == "apl_alert"


def test_a_normal_count_does_not_explain_a_loss_of_neutrophils():
    assert assessed(on_day(0, NORMAL), on_day(2, APL)).action == "apl_alert"


@pytest.mark.parametrize(
    "seen", [{"Blasts_percent": 1}, {"Promyelocytes_G_L": 0.1}, {"Auer_rods": 1}]
)
def test_context_never_outranks_the_smear(seen):
    _, scores = streamed(on_day(0, NORMAL), on_day(2, CONSUMED), on_day(2.1, seen))
    assert [each.assessment.action for each in scores[-2:]] == ["review_smear", "apl_alert"]


def test_context_never_moves_a_sites_own_rule():
    rule = SiteRule(at_least={"INR": 1.8}, action="leukaemia_review", reason="Ours.")
    model = LabModel.bundled().for_site(rules={"ours": rule})
    assert assessed(on_day(0, NORMAL), on_day(2, CONSUMED), model=model).action == "apl_alert"


def test_an_earlier_count_that_arrives_late_retracts_nothing():
    late = on_day(0, NORMAL, received=60), on_day(2.2, {"LDH_UI_L": 400})
    _, scores = streamed(on_day(2, CONSUMED), *late)
    assert {each.assessment.action for each in scores} == {"apl_alert"}


def test_a_finding_pages_once_its_context_is_cancelled():
    cancelled = on_day(0, dict.fromkeys(NORMAL), status="cancelled", received=60)
    _, scores = streamed(on_day(0, NORMAL), on_day(2, CONSUMED), cancelled)
    assert pages(scores) == scores[-1:]
    assert (scores[-1].assessment.action, scores[-1].historical) == ("apl_alert", False)


def test_a_rejected_count_is_no_context():
    rejected = on_day(0, NORMAL | {"Specimen_rejected": 1})
    assert assessed(rejected, on_day(2, CONSUMED)).action == "apl_alert"


def test_a_count_unchanged_since_an_earlier_admission_goes_to_the_bench_unless_it_alerts():
    def after(earlier, now):
        return assessed(on_day(0, earlier), on_day(60, now, visit="V2")).action

    assert after(CHRONIC, CHRONIC | {"WBC_G_L": 150}) == "review_smear"
    assert after(CHRONIC, CHRONIC | {"Platelets_G_L": 60}) == "order_coagulation"
    assert after(APL, APL) == "apl_alert"


def test_context_outlasts_the_thinning_of_a_long_stay_and_stays_small():
    counts = [on_day(n / 40, SEPTIC) for n in range(1, REMEMBERED_COUNTS + 40)]
    arrival = on_day(-2, SEPTIC), on_day(-1, NORMAL)
    history, scores = streamed(*arrival, *counts[:60], on_day(2, CONSUMED), *counts[80:])
    assert scores[-1].assessment.action_without_context == "apl_alert"
    assert not pages(scores)
    later = [on_day(6 + n / 40, SEPTIC) for n in range(30)]
    for each in later:
        history, scores = add_result(history, each, LabModel.bundled())
        assert all(score.historical for score in pages(scores))
    assert len(history.counts) == REMEMBERED_COUNTS


@pytest.mark.parametrize("seed", range(10))
def test_in_any_order_context_gives_a_smear_and_an_alert_is_never_taken_back(seed):
    chance = random.Random(seed)
    days = chance.sample(range(9), 6)
    panels = NORMAL, NORMAL, SEPTIC, CONSUMED, APL
    _, scores = streamed(*(on_day(day, chance.choice(panels), received=300) for day in days))
    alerts = [each.assessment.action == "apl_alert" for each in scores]
    assert alerts == sorted(alerts)
    for moved in (each.assessment for each in scores if each.assessment.context):
        assert (moved.action, moved.apl) == ("review_smear", "not_excluded")
