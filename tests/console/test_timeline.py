import pytest

from hemastream_schemas.base import Patient, case_key
from hemastream_services.console.store.patient_record import record_of
from tests.console.messages import report, score

BARE, NORTH, SOUTH = (Patient(id="P", authority=name) for name in ("", "north", "south"))


def scored(patient, visit=None):
    return score(patient.key, visit=visit).model_copy(update={"patient": patient})


def case(case_id, patient):
    return report(case_id).model_copy(update={"patient": patient})


@pytest.mark.parametrize("visit", [None, "V1"])
def test_a_case_without_an_authority_meets_the_only_patient_with_its_id(site, visit):
    site.store(scored(NORTH, visit), case("UNSTATED", BARE), score("p"), score("P2"))
    for reached_from in (NORTH, BARE):
        page = site.client("reader").get(f"/patients/{reached_from.key}").text
        assert page.count("Blood results") == 1
        assert all(text in page for text in ("north", "UNSTATED", "Check that it is the same"))


def test_it_joins_nobody_when_several_patients_have_the_id(site_on_each_database):
    site = site_on_each_database
    site.store(scored(NORTH), scored(SOUTH), case("UNSTATED", BARE), case("THEIRS", NORTH))
    for patient, scores, cases in ((NORTH, 1, ["THEIRS"]), (SOUTH, 1, []), (BARE, 0, [])):
        record = site.read(record_of, patient.key)
        assert [each.patient for each in record.scores] == [patient] * scores
        assert [each.case_id for each in record.cases] == cases
        assert record.unplaced_case_keys == [case_key("UNSTATED")]


@pytest.mark.parametrize("other", [scored(BARE), case("OTHER", SOUTH)])
def test_any_other_holder_of_the_id_keeps_it_off_and_the_page_says_so(site, other):
    site.store(scored(NORTH), case("UNSTATED", BARE), other)
    page = site.client("reader").get(f"/patients/{NORTH.key}").text
    assert "Several patients have this id" in page
    assert "Flow cytometry" not in page
    assert page.count("Blood results") == 1
