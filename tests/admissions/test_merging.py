from collections import defaultdict

from hypothesis import given, settings
from hypothesis import strategies as st

from hemastream.labs.admissions import History, Patients, add_message, score_results
from hemastream.labs.model import LabModel
from hemastream_schemas.base import Patient
from hemastream_schemas.codec import decode
from hemastream_schemas.merges import Forwarded
from hemastream_schemas.patients import PatientDetails
from hemastream_schemas.topics import LAB_RESULTS
from tests.admissions.test_upgrade import CASES
from tests.admissions.ward import APL, NORMAL, Rules, actions, event, final, result

A, B, C = (Patient(id=f"SIM-{letter}", authority="SIM") for letter in "ABC")
COUNT, CLOTTING = {"WBC_G_L": 2, "Platelets_G_L": 20}, {"Fibrinogen_g_L": 0.7}


def under(patient, hour, values, **details):
    changes = {"patient": patient, "details": PatientDetails(**details) if details else None}
    return result(hour, values, visit=None).model_copy(update=changes)


def merge(former, survivor, hour=3):
    return event("merged", hour, former, merged_into=survivor)


def test_a_count_under_one_id_and_coagulation_under_another_give_one_alert():
    patients = Patients(Rules())
    (asked,) = patients.add(under(A, 0, COUNT, name="Unknown", ward="ED"))
    patients.add(under(B, -1, CLOTTING, name="SIM B"))
    void, alert = patients.add(merge(A, B))
    assert (void.admission_id, void.merged_into) == (asked.admission_id, B)
    assert (alert.patient, alert.assessment.action, alert.merged_from) == (B, "apl_alert", A)
    assert alert.replaces == (asked.admission_id,)
    assert alert.details == PatientDetails(name="SIM B", ward="ED")
    assert patients.histories[A].reports == patients.histories[A].sightings == ()
    assert patients.add(merge(A, B)) == patients.add(under(A, 0, COUNT)) == []


def test_a_later_result_follows_a_chain_of_merges():
    score = final(under(C, 0, COUNT), merge(A, B), merge(B, C), under(A, 5, CLOTTING))
    assert (score.patient, score.assessment.action) == (C, "apl_alert")


def test_a_merge_the_other_way_brings_the_results_back():
    score = final(under(A, 0, APL), merge(A, B), merge(B, A, 4), merge(A, B))
    assert (score.patient, score.assessment.action) == (A, "apl_alert")


def test_a_record_merged_into_itself_is_unchanged():
    assert final(under(A, 0, APL), merge(A, A)) == final(under(A, 0, APL))


def test_an_alert_stored_by_the_first_release_moves_to_the_survivor():
    patients = Patients(LabModel.bundled(), histories={A: History(**CASES["alert"]["history"])})
    moved = patients.add(merge(A, B))[-1]
    assert (moved.patient, moved.assessment.action) == (B, "apl_alert")


def test_a_discharge_ends_an_admission_without_a_visit_number_unless_it_is_undone():
    stay = [result(0, APL, visit=None), event("discharged", 2), result(120, NORMAL, visit=None)]
    assert actions(*stay) == ["apl_alert", "none"]
    assert actions(*stay, event("undone", 3)) == ["apl_alert"]


def test_coagulation_drawn_just_after_a_discharge_still_meets_the_count():
    stay = [result(0, COUNT, visit=None), event("discharged", 2), result(4, CLOTTING, visit=None)]
    assert actions(*stay) == ["order_coagulation", "apl_alert"]


def outcome(scores):
    shown = {"patient", "assessment", "panels", "latest", "details"}
    return {score.admission_id: score.model_dump(include=shown) for score in scores}


def delivered_late(messages, random):
    """As on a broker: what a record forwards waits among the other messages, and may come twice."""
    histories, scores, waiting = defaultdict(History), {}, list(messages)
    while waiting:
        message = waiting.pop(random.randrange(len(waiting)))
        history, sent = add_message(histories[message.patient], message, Rules())
        histories[message.patient] = History.model_validate_json(history.model_dump_json())
        for each in sent:
            if isinstance(each, Forwarded):
                copies = 2 if len(each.via) == 1 and random.random() < 0.3 else 1
                waiting += [decode(LAB_RESULTS, each.model_dump_json().encode())] * copies
            else:
                scores = {name: scores[name] for name in scores if name not in each.replaces}
                scores[each.admission_id] = each
    return [score for score in scores.values() if not score.merged_into]


@st.composite
def feeds(draw):
    records, wards = st.sampled_from([A, B, C]), st.sampled_from(["ED", "7"])
    hours = draw(st.lists(st.sampled_from([0, 2, 5, 30, 200, 700]), min_size=1, unique=True))
    values = st.sampled_from([COUNT, CLOTTING, NORMAL])
    messages = [under(draw(records), hour, draw(values), ward=draw(wards)) for hour in hours]
    for hour in draw(st.sets(st.sampled_from([1, 20, 100]))):
        messages.append(event(draw(st.sampled_from(["discharged", "undone"])), hour, draw(records)))
    for hour, former in enumerate(draw(st.lists(records, unique=True))):
        messages.append(merge(former, draw(records), hour))
    return messages


@settings(max_examples=200, deadline=None)
@given(feeds(), st.randoms(use_true_random=False))
def test_the_final_scores_do_not_depend_on_the_order_of_results_and_events(messages, random):
    expected = outcome(score_results(messages, Rules()))
    assert expected
    assert outcome(delivered_late(messages + messages[-2:], random)) == expected


def unlink(one, other, hour=4):
    return [event("unlinked", hour, a, unlinked_from=b) for a, b in ((one, other), (other, one))]


def test_a_merge_made_in_error_ends_and_its_repeat_does_not_bring_it_back():
    patients = Patients(Rules())
    for each in (under(A, 0, COUNT), merge(A, B), *unlink(A, B), merge(A, B)):
        patients.add(each)
    (score,) = patients.add(under(A, 5, APL))
    assert (score.patient, score.assessment.action, score.unmerged) == (A, "apl_alert", True)
    assert patients.histories[B].former_records == ()


def test_unlinking_ends_neither_a_later_merge_nor_one_with_another_record():
    for ending in (unlink(A, B, hour=2), unlink(A, C)):
        assert final(merge(A, B), *ending, under(A, 5, APL)).patient == B
