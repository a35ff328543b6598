from hemastream_schemas.scores import URGENCY
from tests.admissions.test_guarantees import stored
from tests.admissions.ward import APL, NORMAL, Rules, assessment, result

BORDERLINE = {"WBC_G_L": 5, "Platelets_G_L": 60, "Fibrinogen_g_L": 1.4}


class Limit(Rules):
    """Alerts on platelets below a limit."""

    def __init__(self, limit):
        self.hash, self.limit = f"below {limit}", limit

    def assess(self, values):
        low = values.get("Platelets_G_L", 250) < self.limit
        return assessment("apl_alert" if low else "none", values)


def after_switch(before, model, *results):
    history, _ = stored(before, Rules())
    return stored(results, model, history)[1]


def test_a_stricter_model_does_not_page_on_old_values():
    old = [result(0, BORDERLINE)]
    (score,) = after_switch(old, Limit(100), result(24, NORMAL))
    assert score.assessment.action == "none"
    (score,) = after_switch(old, Limit(100), result(400 * 24, NORMAL, visit="V2"))
    assert (score.visit, score.assessment.action) == ("V2", "none")


def test_a_stricter_model_pages_on_new_values_even_if_they_equal_the_old():
    (score,) = after_switch([result(0, BORDERLINE)], Limit(100), result(24, BORDERLINE))
    assert (score.assessment.action, score.historical) == ("apl_alert", False)


def test_a_laxer_model_does_not_retract_an_alert_even_when_its_notes_change():
    noted = result(5, {}).model_copy(update={"left_out": ("Unknown unit.",)})
    (score,) = after_switch([result(0, APL)], Limit(5), result(24, NORMAL), noted)
    assert (score.assessment.action, score.latest.values) == ("apl_alert", NORMAL)


def test_old_values_that_a_cancellation_uncovers_page_nobody():
    old = [result(0, NORMAL, specimen="S1"), result(9, BORDERLINE, specimen="S2")]
    cancelled = result(0, dict.fromkeys(NORMAL), specimen="S1", status="cancelled", received=20)
    (score,) = after_switch(old, Limit(100), cancelled)
    assert score.historical


def test_an_alert_that_had_to_be_published_again_as_none_does_not_hide_the_next():
    old = [result(24, APL, visit=None)]
    earlier, worse = result(0, NORMAL, visit=None), result(48, {"Platelets_G_L": 2}, visit=None)
    scores = after_switch(old, Limit(5), earlier, worse)
    assert [URGENCY[each.assessment.action] for each in scores] == [0, URGENCY["apl_alert"]]
