"""What real senders do: whose a result is, what it is of, and which version it is."""

from datetime import UTC, datetime
from itertools import permutations

import pytest

from hemastream.errors import InputError
from hemastream.labs.intake.accounting.ledger import Part
from hemastream.labs.intake.files import read_results
from hemastream.labs.intake.vocabulary.site import Site
from hemastream_schemas.base import Patient
from tests.intake.messages import PLATELETS, obr, obx, only, oru, pid, read, values


def fates(delivery):
    return {line.fate for line in delivery.ledger.values}


def with_mode(message, processing_id):
    return message.replace(b"|P|2.5.1", f"|{processing_id}|2.5.1".encode())


def in_latin_1(message, declared):
    return message.decode().replace("2.5.1|||", f"2.5.1||||||{declared}").encode("latin-1")


@pytest.mark.parametrize(
    "kind",
    [
        "119297000^Blood^SCT^^^^^^Taken during resuscitation",
        "BLD^Blood^HL70487^BM^Blue micro tube^L",
        "BLDV^From the arm with IV fluid",
        "T4^pre-dialysis",
        "T4^Drawn 4 Mar 2027",
        "T4^Blood, after fluid bolus",
    ],
)
def test_words_do_not_turn_blood_into_another_fluid(kind):
    assert values(only(oru(pid(), obr(), PLATELETS, f"SPM|1|||{kind}"))) == {"Platelets_G_L": 18}


@pytest.mark.parametrize(
    "kind", ["JNTFLD", "PCFL", "FLD", "PAFL", "BPU", "BM", "UR^Blood-stained", "X^Knee fluid"]
)
def test_other_fluids_are_counted_and_not_read(kind):
    delivery = read(oru(pid(), obr(), PLATELETS, f"SPM|1|||{kind}"))
    assert (delivery.results, delivery.faults, fates(delivery)) == ([], [], {"other_fluid"})


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("0.8 L", "TX"),
        ("0.8 g/L LL", "TX"),
        ("80 mg/dL (checked)", "ST"),
        ("\\H\\0.8\\N\\", "FT"),
        ("0.8\\.br\\Phoned, read back.", "NM"),
        ("0,8~Phoned", "TX"),
        ("0.8 see comment", "ST"),
    ],
)
def test_a_number_among_text_is_read(text, kind):
    message = oru(pid(), obr(), obx("3255-7", text, "g/L", kind=kind))
    assert values(only(message)) == {"Fibrinogen_g_L": 0.8}


@pytest.mark.parametrize(("text", "kind"), [("^3^+", "SN"), ("3+", "ST"), ("3^Many", "CE")])
def test_a_grade_is_no_number(text, kind):
    delivery = read(oru(pid(), obr(), obx("709-6", text, "%", kind=kind)))
    assert (delivery.results, fates(delivery)) == ([], {"unreadable"})


@pytest.mark.parametrize(
    ("test", "unit", "panel", "fate"),
    [
        ("T1^Platelet count", "G/L", "X", "used"),
        ("T1^WBC", "G/L", "CBC", "used"),
        ("T1^WBC", "/uL", "UA", "unknown_code"),
        ("99999-9^Platelets", "G/L", "CBC", "unknown_code"),
        ("T1^Platelets", "fL", "CBC", "not_needed"),
        ("T1^Platelets", "boxes", "CBC", "unknown_code"),
        ("T1^WBC, urine", "/uL", "CBC", "not_needed"),
        ("10032^InR#", "10*9/L", "CBC", "not_needed"),
        ("777-3^Sodium", "G/L", "X", "used"),
    ],
)
def test_a_name_is_read_only_where_no_code_speaks_and_nothing_is_in_doubt(test, unit, panel, fate):
    assert fates(read(oru(pid(), obr(panel=panel), f"OBX|1|NM|{test}||18|{unit}"))) == {fate}


def test_an_age_that_comes_as_a_result_is_the_age():
    assert only(oru("PID|1||SIM-001", obr(), obx("30525-0", 6, "yr"), PLATELETS)).age == 6


def test_senders_that_give_only_a_universal_id_stay_apart():
    north, south = (only(oru(pid("5"), PLATELETS, sender=f"^2.999.{n}^ISO")) for n in (1, 2))
    assert (north.patient.authority, south.patient.authority) == ("2.999.1", "2.999.2")


@pytest.mark.parametrize("declared", ["8859/1", ""])
def test_ids_and_senders_keep_their_accents(declared):
    message = in_latin_1(oru(pid("Ä7"), PLATELETS, sender="SÜD"), declared)
    (result,) = read_results(message, {"süd": Site(authority="S")}).results
    assert result.patient == Patient(id="Ä7", authority="S")


def test_the_declared_character_set_is_used():
    message = in_latin_1(oru(pid("£7"), PLATELETS), "8859/2")
    assert only(message).patient.id == "Ł7"


@pytest.mark.parametrize(
    ("identifiers", "chosen"),
    [
        (["L8^^^LIS^PI", "Z1^^^NORTH^MR", "9^^^NHS^NH"], ("Z1", "NORTH")),
        (["A1^^^EAST^MR", "Z1^^^LAB^MR"], ("Z1", "LAB")),
        (["7", "3^^^NHS^NH"], ("7", "LAB")),
        (["7^^^A^MR", "3^^^B^MR"], ("7", "A")),
        (["7^^^NORTH&2.999.1&ISO^MR"], ("7", "NORTH")),
    ],
)
def test_the_order_of_identifiers_does_not_matter(identifiers, chosen):
    for listed in permutations(identifiers):
        patient = only(oru(pid("~".join(listed)), PLATELETS)).patient
        assert (patient.id, patient.authority) == chosen


def test_a_sites_authority_is_known_by_its_universal_id_too():
    message = oru(pid("7^^^N&2.999.1&ISO"), PLATELETS)
    result = only(message, authority="NORTH", authority_aliases=["urn:oid:2.999.1"])
    assert result.patient.authority == "NORTH"


def test_a_tube_without_a_patient_is_scored_under_its_number_and_day():
    first, other_tube, next_day = (
        only(oru(pid("^^^^MR"), obr(number, time=time), PLATELETS))
        for number, time in [("7", "20250301"), ("8", "20250301"), ("7", "20250302")]
    )
    patient_seven = only(oru(pid("7"), PLATELETS))
    assert first.patient.id == "7"
    assert len({each.key for each in (first, other_tube, next_day, patient_seven)}) == 4


@pytest.mark.parametrize(
    "message",
    [
        with_mode(oru(), "Q"),
        oru(pid(), "SPM|1|S1||BLD|||||||Q^Control", obr(), PLATELETS, kind="OUL^R22"),
        oru(obr("", panel="QC"), PLATELETS),
    ],
)
def test_a_control_is_counted_and_not_read(message):
    delivery = read(message)
    assert (delivery.results, delivery.faults, fates(delivery)) == ([], [], {"control"})


@pytest.mark.parametrize("mode", "TD")
def test_a_training_message_pages_nobody_and_joins_no_real_patient(mode):
    delivery = read(with_mode(oru(), mode))
    (result,) = delivery.results
    assert result.historical
    assert result.key != only(oru()).key
    assert fates(delivery) == {"training"}


def test_an_admission_message_is_counted_without_a_fault_unless_it_holds_our_tests():
    delivery = read(oru(pid(), obx("29463-7", 70, "kg"), kind="ADT^A01"))
    assert (delivery.results, delivery.faults) == ([], [])
    assert delivery.ledger.parts == {Part("LAB", "message", "used"): 1}
    assert "send ORU" in read(oru(kind="ADT^A01")).faults[0]


def test_astm_is_refused_by_name():
    with pytest.raises(InputError, match="ASTM"):
        read("H|\\^&|||SIM\rR|1|^^^PLT|18|10*3/uL\rL|1\r")


def test_a_comment_does_not_defeat_a_cancellation():
    found = values(only(oru(pid(), obr(status="X"), obx("8251-1", "Wrong tube", "", "X", "TX"))))
    assert set(found.values()) == {None}
    assert {"Platelets_G_L", "Promyelocytes_percent", "Auer_rods"} <= found.keys()


def test_an_amended_value_is_a_correction():
    (found,) = only(oru(pid(), obr(), obx("777-3", 18, "G/L", "A"))).observations
    assert found.status == "corrected"


def test_the_headers_offset_holds_for_times_that_have_none():
    (found,) = only(oru(pid(), obr(time="202503010800"), PLATELETS)).observations
    assert found.collected_at == datetime(2025, 3, 1, 7, tzinfo=UTC)


def test_a_resend_differs_only_in_when_it_was_sent():
    first, again = only(oru()), only(oru().replace(b"202503010900", b"202503011100"))
    assert first.id == again.id
    assert first.observations[0].issued_at is None
    assert first.observations[0].sent_at < again.observations[0].sent_at


def test_a_date_in_the_future_is_dropped_with_a_note():
    message = oru(pid(), obr(time="202603010800"), PLATELETS)
    (result,) = read_results(message, received_at=datetime(2025, 3, 1, 9, tzinfo=UTC)).results
    assert (result.observations[0].collected_at, result.age) == (None, 44)
    assert "future" in result.left_out[0]


def test_of_two_counts_of_blasts_on_one_report_the_higher_holds():
    message = oru(pid(), obr(), obx("30445-1", 45, "%"), obx("709-6", 0, "%"))
    assert values(only(message)) == {"Blasts_percent": 45}


def test_an_order_cancelled_as_the_wrong_patients_withdraws_every_test_of_its_specimen():
    def withdrawn(reason):
        return values(only(oru(pid(), obr(status="X"), f"NTE|1||{reason}")))

    assert withdrawn("Wrong patient")["Fibrinogen_g_L"] is None
    assert "Fibrinogen_g_L" not in withdrawn("Duplicate request")


def test_a_count_of_promyelocytes_without_the_wbc_is_not_lost_in_silence():
    count = obx("781-5", 9, "G/L")
    alone = read(oru(pid(), obr(), count))
    assert (list(alone.faults), fates(alone)) == ([], {"used"})
    assert fates(read(oru(pid(), obr(), count, obx("6690-2", 18, "G/L")))) == {"used"}
