"""When two records turn out to be one patient."""

from itertools import permutations

import pytest

from hemastream.labs.admissions import Patients
from hemastream_schemas.alerts import AlertsMoved
from hemastream_schemas.base import Patient
from hemastream_schemas.merges import EventForwarded
from tests.admissions.ward import APL, NORMAL, PATIENT, Rules, result
from tests.alerts.bench import Bench, acknowledgement
from tests.alerts.patients import AML, PAGE, event, reviewed, showing

SURVIVOR = Patient(id="SIM-002", authority="SIM")
MERGE = event("merged", merged_into=SURVIVOR)
VOID = showing(9, "apl_alert", merged_into=SURVIVOR)
TAKEN_OVER = showing(
    1, "apl_alert", admission="B", patient=SURVIVOR, replaces=("A",), merged_from=PATIENT
)


def handed_over(former, *messages):
    former.give(*messages)
    return [each for each in former.sent if isinstance(each, AlertsMoved)]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_an_open_alert_moves_without_a_second_page_in_any_order(order):
    former, survivor = Bench(), Bench()
    former.give(showing(1, "apl_alert"))
    seen = former.alert
    messages = [*handed_over(former, MERGE, VOID), TAKEN_OVER]
    assert survivor.give(*(messages[n] for n in order * 2)) == []
    assert (survivor.alert.alert_id, survivor.alert.patient) == (seen.alert_id, SURVIVOR)
    assert (survivor.alert.admission_id, former.state.due_at) == ("B", None)
    assert survivor.at_minute(15)

    former.give(acknowledgement(seen))
    survivor.give(*former.sent)
    assert survivor.alert.status == "acknowledged"


def test_the_history_says_what_a_merge_did_to_the_alert():
    former, survivor = Bench(), Bench()
    former.give(showing(1, "apl_alert"))
    survivor.give(*handed_over(former, MERGE, VOID))
    assert "merged" in survivor.alert.events[0].detail
    survivor.give(TAKEN_OVER)
    assert survivor.alert.events[0].detail == "Its results were joined to another admission."


def test_what_is_known_moves_to_the_survivor():
    survivor = Bench()
    survivor.give(*handed_over(reviewed("other_leukaemia"), MERGE))
    assert survivor.give(showing(1, "order_coagulation", day=3, patient=SURVIVOR)) == []
    assert survivor.alert.unpaged == "known_leukaemia"


def test_a_score_pages_by_itself_if_the_alerts_never_arrive():
    survivor = Bench()
    assert survivor.give(TAKEN_OVER) == survivor.at_minute(10) == []
    assert survivor.at_minute(10.5) == PAGE


def test_results_that_alert_only_when_put_together_page():
    assert Bench().give(TAKEN_OVER, *handed_over(Bench(), VOID)) == PAGE


def test_an_alert_whose_results_did_not_move_goes_on_reminding():
    former = Bench()
    former.give(showing(1, "apl_alert"), MERGE)
    assert former.at_minute(15)


@pytest.mark.parametrize("survivors_own", [[], [result(-1, NORMAL)], [result(-1, APL)]])
def test_a_merge_through_the_scorer_leaves_one_open_alert_and_pages_no_more(survivors_own):
    scorer, feeds = Patients(Rules()), {PATIENT: Bench(), SURVIVOR: Bench()}

    def deliver(messages):
        told = []
        for message in messages:
            feed = feeds[message.patient]
            told += feed.give(message)
            told += deliver([each for each in feed.sent if isinstance(each, AlertsMoved)])
        return told

    own = [each.model_copy(update={"patient": SURVIVOR}) for each in survivors_own]
    for each in (*own, result(0, APL)):
        deliver(scorer.add(each))
    merge = event("merged", 65, merged_into=SURVIVOR)
    assert PAGE[0] not in deliver([*reversed(scorer.add(merge)), merge])
    survivor = feeds[SURVIVOR]
    assert [each.status for each in survivor.alerts.values()].count("open") == 1
    assert not survivor.state.waiting
    assert survivor.at_minute(80)


def records_after(*messages):
    """Both records' alert feeds, with whatever passes between them delivered."""
    feeds = {PATIENT: Bench(), SURVIVOR: Bench()}
    for message in messages:
        waiting = [message]
        for each in waiting:
            feed = feeds[each.patient]
            feed.give(each)
            waiting += [
                sent for sent in feed.sent if isinstance(sent, AlertsMoved | EventForwarded)
            ]
    return feeds


def test_a_death_and_its_undoing_under_the_former_id_reach_the_survivors_alert():
    raised = showing(1, "apl_alert", patient=SURVIVOR)
    died, undone = event("died", 2), event("undone", 3)
    assert records_after(raised, MERGE, died)[SURVIVOR].alert.unpaged == "died"
    assert records_after(raised, MERGE, died, undone, died)[SURVIVOR].at_minute(20)


def test_a_code_withdrawn_under_the_former_id_silences_the_survivor_no_longer():
    coded = event("admitted", 0, diagnoses=[AML])
    withdrawn = event("updated", 2, diagnoses=[AML.model_copy(update={"active": False})])
    review = showing(1, "leukaemia_review", day=1, patient=SURVIVOR)
    assert records_after(coded, MERGE)[SURVIVOR].give(review) == []
    assert records_after(coded, MERGE, withdrawn)[SURVIVOR].give(review) == PAGE


@pytest.mark.parametrize("sent_under", [PATIENT, SURVIVOR])
def test_in_a_circle_of_merges_an_event_stops_where_the_results_do(sent_under):
    back = event("merged", 2, SURVIVOR, merged_into=PATIENT)
    feeds = records_after(MERGE, back, MERGE, event("died", 3, sent_under))
    assert [each.state.circumstances.died for each in feeds.values()] == [True, False]


def test_after_a_merge_is_ended_neither_patients_death_silences_the_other():
    pairs = (PATIENT, SURVIVOR), (SURVIVOR, PATIENT)
    ended = [event("unlinked", 3, one, unlinked_from=other) for one, other in pairs]
    feeds = records_after(MERGE, event("died", 2), *ended, event("died", 4))
    assert feeds[SURVIVOR].give(showing(1, "apl_alert", patient=SURVIVOR)) == PAGE
