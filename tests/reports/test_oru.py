from base64 import b64decode

import hl7
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hemastream.errors import InputError
from hemastream.flow.report import to_fhir
from hemastream.flow.report.exports.oru import Parties, to_oru
from tests.reports.signing import ordered, signed


def parsed(report, pdf=None):
    return hl7.parse(to_oru(report, Parties("HAEM", "LIS", "HOSP"), pdf).decode())


def fields(segment, *numbers):
    return [str(segment(number)) for number in numbers]


def results(message):
    return {str(obx(3)(1)(1)): str(obx(5)) for obx in message.segments("OBX")}


def test_the_order_and_its_patient_come_back(cll):
    report = signed(ordered(cll.report))
    message = parsed(report, b"%PDF")

    header = ["HAEM", "LIS", "HOSP", "ORU^R01^ORU_R01", report.id[:20], "2.5.1", "UNICODE UTF-8"]
    assert fields(message.segment("MSH"), 4, 5, 6, 9, 10, 12, 18) == header
    patient = ["48213^^^HOSP", "Образец^Ánna", "19500203", "F"]
    assert fields(message.segment("PID"), 3, 5, 7, 8) == patient
    request = ["P-1", "F-1", "IMM^Immunophenotyping^L", "20260304083000+0000", "SIM-001"]
    assert fields(message.segment("OBR"), 2, 3, 4, 7, 20) == request
    assert b64decode(results(message)["report"].removeprefix("^AP^PDF^Base64^")) == b"%PDF"


@pytest.mark.parametrize(
    ("number", "diagnosis", "status"), [(1, "CLL", "F"), (2, "MCL", "C"), (2, None, "X")]
)
def test_the_status_stands_in_the_request_and_in_every_result(cll, number, diagnosis, status):
    message = parsed(signed(cll.report, number, diagnosis))

    stated = {str(obx(11)) for obx in message.segments("OBX")} | {str(message.segment("OBR")(25))}
    assert stated == {status}
    assert results(message).get("diagnosis") == diagnosis


def test_it_has_every_result_of_the_fhir_form(cll):
    resource, message = to_fhir(cll.report), parsed(cll.report)

    names = [each["id"] for each in resource["contained"]]
    assert list(results(message)) == ["conclusion", *names]
    assert message.unescape(results(message)["conclusion"]) == resource["conclusion"]
    assert str(message.segment("OBR")(25)) == "P"


@pytest.mark.parametrize(
    ("clone", "stated"),
    [(18.4, ["NM", "18.4"]), (0, ["SN", "<^0.01"]), (None, ["FT", "What the count rests on."])],
)
def test_a_count_keeps_its_comparator_or_its_reason_for_being_absent(cll, clone, stated):
    message = parsed(signed(ordered(cll.report, clone)))

    (count,) = (obx for obx in message.segments("OBX") if "clone-count" in str(obx(3)))
    assert fields(count, 2, 5) == stated


def test_only_a_simulated_report_is_marked_as_training_data(cll):
    real = cll.report.model_copy(update={"simulated": False, "tubes": ()})

    assert [str(parsed(each).segment("MSH")(11)) for each in (cll.report, real)] == ["T", "P"]
    assert "Do not use this report for a patient" in results(parsed(cll.report))["conclusion"]


def test_no_message_is_made_for_nobody(normal):
    with pytest.raises(InputError, match="names no patient"):
        parsed(signed(normal.report))


@given(st.text('|^~\\&"\x0b\x1c.brXκ山 ', min_size=1))
@example('""')
def test_typed_text_stays_in_its_field(cll, text):
    plain = signed(cll.report, comment="plain")
    message = parsed(signed(cll.report, comment=f"a\r\nOBX|{text}z", case_id=text))

    assert [len(each) for each in message] == [len(each) for each in parsed(plain)]
    assert not {"\x0b", "\x1c", "\n"} & set(str(message))
    assert message.unescape(str(message.segment("OBR")(20))) == text
    assert f"a\rOBX|{text}z" in message.unescape(results(message)["conclusion"])
