from hemastream.labs.admissions import score_results
from hemastream.labs.model import LabModel
from hemastream_schemas.patients import PatientDetails
from tests.admissions.test_guarantees import stored
from tests.admissions.ward import APL, NORMAL, Rules, at, event, final, result


def on_ward(message, ward, **details):
    return message.model_copy(update={"details": PatientDetails(ward=ward, **details)})


def test_an_admission_is_never_unlikely_on_an_older_view():
    healthy = NORMAL | {"PT_percent": 100, "Hb_g_L": 140, "MCV_fL": 90, "ANC_G_L": 4.5}
    results = [result(0, healthy), result(120, {"WBC_G_L": 7, "Platelets_G_L": 160})]
    (first,), (last,) = (score_results(results[:n], LabModel.bundled()) for n in (1, 2))
    assert (first.assessment.apl, last.assessment.apl) == ("unlikely", "not_excluded")
    assert (last.collected_at, last.latest) == (at(120), None)


def test_a_further_fall_is_published_beside_the_values_that_raised_the_alert():
    _, (raised, fallen) = stored([result(0, APL), result(6, {"Platelets_G_L": 5})], Rules())
    assert fallen.assessment == raised.assessment
    assert (fallen.latest.collected_at, fallen.latest.values["Platelets_G_L"]) == (at(6), 5)
    assert [(each.collected_at, set(each.scored)) for each in fallen.panels] == [
        (at(0), set(APL)),
        (at(6), set()),
    ]


def test_a_panel_shows_bounds_corrections_and_cancellations():
    (panel,) = final(
        result(0, {"WBC_G_L": 2, "Platelets_G_L": 20}, specimen="S"),
        result(0, {"Fibrinogen_g_L": 0.4}, specimen="S", comparator="<"),
        result(0, {"WBC_G_L": 3}, specimen="S", status="corrected", received=3),
        result(0, {"Platelets_G_L": None}, specimen="S", status="cancelled", received=4),
    ).panels
    assert panel.values == {"WBC_G_L": 3, "Fibrinogen_g_L": 0.4}
    assert panel.comparators == {"Fibrinogen_g_L": "<"}
    assert panel.statuses == {"WBC_G_L": "corrected", "Platelets_G_L": "cancelled"}


def test_a_long_stay_shows_the_deciding_specimen_and_the_latest_eight():
    score = final(result(0, APL), *(result(24 * day, NORMAL) for day in range(1, 50)))
    assert [each.collected_at for each in score.panels] == [
        at(24 * day) for day in (0, *range(42, 50))
    ]


def test_a_late_result_does_not_take_back_a_transfer():
    raised, moved = on_ward(result(0, APL), "ED", name="SIM"), on_ward(event("transferred", 5), "7")
    score = final(raised, moved, on_ward(result(2, {"LDH_UI_L": 400}, received=9), "ED"))
    assert score.details == PatientDetails(name="SIM", ward="7")
    assert final(raised, moved).assessment == final(raised).assessment


def test_an_alert_follows_the_patient_into_the_next_visit_but_not_into_next_year():
    wards = [(0, APL, "ED"), (5, NORMAL, "7"), (9000, NORMAL, "Clinic")]
    results = [on_ward(result(hour, values, visit=ward), ward) for hour, values, ward in wards]
    assert [each.details.ward for each in score_results(results, Rules())] == ["7", "7", "Clinic"]
