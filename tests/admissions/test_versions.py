import pytest

from hemastream.labs.admissions import History, add_result, score_results
from tests.admissions.ward import APL, NORMAL, Rules, actions, at, final, result

DAY = 24
COUNT = result(0, {"WBC_G_L": 2, "Platelets_G_L": 20}, specimen="S1")


def fibrinogen(value, status="final", *, hour=0, specimen="S1", sent=None, received=20, **fields):
    """All are received at once by default, as the messages of a file are."""
    fields |= {"status": status, "specimen": specimen, "sent_at": at(sent), "received": received}
    return result(hour, {"Fibrinogen_g_L": value}, **fields)


def standing(*results):
    return final(COUNT, *results).assessment.values.get("Fibrinogen_g_L")


def version(value, status="final", **fields):
    return fibrinogen(value, status, **{"specimen": "", "source_id": "Observation/f"} | fields)


@pytest.mark.parametrize("status", ["preliminary", "final", "corrected"])
@pytest.mark.parametrize("hour", [0, 0.1, None])
def test_the_latest_version_of_a_source_wins_whatever_its_status_or_collection_time(status, hour):
    old, new = version(0.8, "corrected", issued=1), version(3.8, status, hour=hour, issued=2)
    assert standing(old, new) == standing(new, old) == 3.8


def test_a_corrected_date_takes_the_value_out_of_its_old_day():
    moved = version(0.8, "corrected", hour=-9 * DAY, issued=2)
    assert actions(COUNT, version(0.8, issued=1), moved) == ["order_coagulation"]


@pytest.mark.parametrize("issued", [None, 2])
def test_a_withdrawal_needs_only_the_source_id(issued):
    withdrawal = version(None, "cancelled", hour=None, issued=issued, visit=None, received=900)
    assert standing(version(0.8, issued=1), withdrawal) is None


def test_withdrawing_a_duplicate_leaves_its_twin():
    twin = version(0.8, issued=1, source_id="Observation/twin", specimen="S1")
    duplicate = version(0.8, issued=2, specimen="S1")
    assert standing(twin, duplicate, version(None, "cancelled", issued=3, specimen="S1")) == 0.8


@pytest.mark.parametrize("issued", [(None, None), (1, 7)])
def test_an_id_that_is_reused_for_the_next_specimen_replaces_nothing(issued):
    assert standing(version(0.8, issued=issued[0]), version(3, hour=6, issued=issued[1])) == 0.8


def test_an_old_version_that_comes_again_among_other_results_stays_replaced():
    again = result(0, {"Fibrinogen_g_L": 0.8}, source_id="Observation/f", received=30)
    again = again.model_copy(update={"left_out": ("Something else.",)})
    assert standing(version(0.8), version(3.8, "corrected"), again) == 3.8


@pytest.mark.parametrize("specimen", ["S1", ""])
@pytest.mark.parametrize(
    ("deleted", "replaced"),
    [
        ({"issued": 2, "sent": 2.01}, {"issued": 2, "sent": 2.02}),
        ({"issued": 2, "sent": 2}, {"sent": 3}),
        ({"issued": 2}, {"issued": 2}),
        ({}, {}),
    ],
)
@pytest.mark.parametrize(("old", "new"), [(3.8, 0.8), (0.8, 3.8)])
def test_a_value_that_follows_a_deletion_replaces_it(specimen, deleted, replaced, old, new):
    assert new == standing(
        fibrinogen(old, specimen=specimen, sent=1, received=19),
        fibrinogen(None, "cancelled", specimen=specimen, **deleted),
        fibrinogen(new, specimen=specimen, **replaced),
    )


def test_a_deletion_that_was_overtaken_by_its_replacement_deletes_nothing():
    assert standing(fibrinogen(0.8, sent=3), fibrinogen(None, "cancelled", sent=2)) == 0.8


@pytest.mark.parametrize("status", ["final", "corrected"])
def test_a_correction_can_itself_be_replaced(status):
    assert standing(fibrinogen(2), fibrinogen(3.8, "corrected"), fibrinogen(0.8, status)) == 0.8


def test_an_original_that_arrives_after_its_correction_does_not_undo_it():
    assert standing(fibrinogen(0.8, "corrected", sent=2), fibrinogen(3.8, sent=3)) == 0.8


@pytest.mark.parametrize("resent", [0, 1])
@pytest.mark.parametrize("historical", [False, True])
@pytest.mark.parametrize(
    "versions",
    [
        [(3.8, "corrected"), (0.8, "corrected")],
        [(0.8, "final"), (None, "cancelled")],
        [(None, "cancelled"), (0.8, "final")],
    ],
)
def test_a_resend_with_a_fresh_sending_time_changes_nothing(versions, resent, historical):
    sent = [fibrinogen(*each, sent=hour) for hour, each in enumerate(versions)]
    again = fibrinogen(*versions[resent], sent=29, received=30, historical=historical)
    assert standing(*sent, again) == standing(*sent) == versions[-1][0]


@pytest.mark.parametrize(("first", "issued"), [("final", [None] * 3), ("corrected", [1, 2, 3])])
def test_a_correction_back_to_an_earlier_value_counts_if_anything_tells_it_apart(first, issued):
    versions = zip([0.8, 3.8, 0.8], [first, "corrected", "corrected"], issued, strict=True)
    assert standing(*(fibrinogen(v, status, issued=t) for v, status, t in versions)) == 0.8


def test_blasts_issued_after_the_promyelocytes_do_not_replace_them():
    score = final(
        result(0, {"Promyelocytes_percent": 60}, specimen="S1", issued=1, status="preliminary"),
        result(0, {"Blasts_percent": 0}, specimen="S1", issued=1.001),
    )
    assert score.assessment.values == {"Promyelocytes_percent": 60, "Blasts_percent": 0}


def test_a_future_date_is_taken_as_the_time_of_receipt():
    misdated = result(365 * DAY, APL, visit=None, received=0)
    old, new = score_results([misdated, result(60 * DAY, APL, visit=None)], Rules())
    assert old.admission_id != new.admission_id
    assert "future" in old.assessment.notes[0]
    history, _ = add_result(History(), misdated, Rules())
    resent = misdated.model_copy(update={"received_at": at(9)})
    assert add_result(history, resent, Rules()) == (history, [])


def test_a_future_issue_time_does_not_outrank_a_later_version():
    assert standing(fibrinogen(3.8, issued=365 * DAY), fibrinogen(0.8, issued=3)) == 0.8


def test_a_view_does_not_borrow_from_a_much_later_time():
    later = result(58 * DAY, NORMAL | {"Fibrinogen_g_L": 0.9})
    assert final(result(0, {"Platelets_G_L": 45}), later).assessment.values == {"Platelets_G_L": 45}
