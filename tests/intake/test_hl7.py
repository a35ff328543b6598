from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemastream.errors import InputError
from hemastream.labs.intake.files import read_results
from hemastream.labs.intake.hl7.syntax import MAX_SEGMENTS
from hemastream.labs.intake.vocabulary.site import Site
from tests.intake.messages import PLATELETS, obr, obx, only, oru, pid, read, values


def one_value(*segments, **site):
    (observation,) = only(oru(pid(), obr(), *segments), **site).observations
    return observation


@pytest.mark.parametrize(
    ("value", "kind"), [("<^0.4", "SN"), ("<0.4", "ST"), ("< .4", ""), ("<0,4", "NM")]
)
def test_a_fibrinogen_below_the_limit_keeps_its_bound(value, kind):
    found = one_value(obx("3255-7", value, "g/L", kind=kind))
    assert (found.comparator, found.value) == ("<", 0.4)


@pytest.mark.parametrize(
    "unit", ["10^9/L", "x10^3/uL", "10\\S\\9/L", "10*3/µL", "THOU^K/uL^L", "10*9/L^billion^UCUM"]
)
def test_units_are_read_as_senders_write_them(unit):
    assert one_value(obx("777-3", 18, unit)).value == 18


def test_a_micro_sign_in_latin_1_is_read():
    message = oru(pid(), obr(), obx("777-3", 18000, "/µL")).decode().encode("latin-1")
    assert values(only(message)) == {"Platelets_G_L": 18}


@pytest.mark.parametrize(
    ("value", "unit"), [(18, ""), (18, "10"), (18, "10^6/uL"), ("^10^-^20", "G/L"), ("<>^5", "G/L")]
)
def test_a_doubtful_value_is_left_out_and_named(value, unit):
    result = only(oru(pid(), obr(), obx("777-3", value, unit), obx("787-2", 90, "fL")))
    assert values(result) == {"MCV_fL": 90, "Count_unusable": 1}
    assert "Left out Platelets" in result.left_out[0]


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r\r"])
def test_any_segment_ending_reads_the_same(ending):
    message = oru(pid(), obr(), "NTE|1||two\nlines", PLATELETS)
    assert only(message.replace(b"\r", ending)).id == only(oru()).id


def test_each_patient_in_a_message_keeps_their_own_values():
    segments = [pid(), obr(), PLATELETS, pid(""), obr(""), obx("777-3", 99, "G/L")]
    delivery = read(oru(*segments, pid("SIM-002"), obr("A3"), obx("777-3", 240, "G/L")))
    assert [(each.patient.id, values(each)) for each in delivery.results] == [
        ("SIM-001", {"Platelets_G_L": 18}),
        ("SIM-002", {"Platelets_G_L": 240}),
    ]
    assert "no id" in delivery.faults[0]


def test_a_bad_message_in_a_batch_spares_the_others():
    batch = b"FHS|^~\\&|\rBHS|^~\\&|\r" + oru(kind="XYZ^A01") + oru() + b"BTS|2\r"
    delivery = read(batch)
    assert len(delivery.results) == 1
    assert delivery.faults[0].startswith("Message 1")


def test_two_hospitals_patients_with_one_id_stay_apart():
    north, south = (only(oru(pid("123"), PLATELETS, sender=name)) for name in ("N", "S"))
    assert north.key != south.key


def test_the_record_number_is_chosen_whatever_its_place():
    assert only(oru(pid("9^^^NHS^NH~SIM-001^^^GENERAL^MR"), PLATELETS)).key == only(oru()).key


def test_the_sending_facility_chooses_the_site():
    sites = {"north": Site(timezone="Asia/Tokyo", codes={"TROMB": "Platelets (G/L)"})}
    message = oru(pid(), obr(time="202503010800"), obx("TROMB", 18, ""), sender="NORTH")
    (found,) = read_results(message, sites).results[0].observations
    assert (found.value, found.collected_at.isoformat()) == (18, "2025-03-01T08:00:00+09:00")


@pytest.mark.parametrize(
    "segments",
    [
        [obr(source="CSF&Cerebrospinal fluid"), PLATELETS],
        [obr(), PLATELETS, "SPM|1|S1||122575003^Urine specimen^SCT"],
    ],
)
def test_other_fluids_are_not_read(segments):
    result = only(oru(pid(), *segments, obr("A2"), obx("787-2", 90, "fL")))
    assert values(result) == {"MCV_fL": 90}


def test_two_orders_on_one_tube_are_one_specimen():
    tube = "SPM|1|S1||BLD"
    result = only(oru(pid(), obr(), PLATELETS, tube, obr("A2"), obx("5905-5", 4, "%"), tube))
    assert {each.specimen for each in result.observations} == {"S1"}


@pytest.mark.parametrize(
    ("segment", "status", "value"),
    [
        (obx("742-7", 1.5, "G/L", "P"), "preliminary", 1.5),
        (obx("742-7", 1.5, "G/L", ""), "final", 1.5),
        (obx("742-7", 1.5, "G/L", "C"), "corrected", 1.5),
        (obx("742-7", "see note", "", "C", "ST"), "cancelled", None),
        (obx("742-7", "", "", "X"), "cancelled", None),
        (obx("742-7", 1.5, "G/L", "W"), "cancelled", None),
    ],
)
def test_corrections_and_cancellations_name_their_value(segment, status, value):
    found = one_value(segment)
    assert (found.analyte, found.specimen) == ("Monocytes_G_L", "A1")
    assert (found.status, found.value) == (status, value)


def test_a_corrected_comment_withdraws_nothing():
    corrected, comment = obx("777-3", 12, "G/L", "C"), obx("777-3", "Phoned", "G/L", "C", "ST")
    assert one_value(corrected, comment).value == 12
    assert read(oru(pid(), obr(), obx("777-3", "2 calls made", "G/L", "C", "TX"))).results == []


def test_a_message_with_too_many_segments_is_refused():
    (fault,) = read(oru(pid(), *["NTE|1"] * MAX_SEGMENTS)).faults
    assert "segments" in fault


def test_a_cancelled_order_withdraws_only_its_own_tests():
    cancelled = values(only(oru(pid(), obr(status="X"))))
    assert cancelled["Platelets_G_L"] is None
    assert "Fibrinogen_g_L" not in cancelled
    assert read(oru(pid(), obr(panel="HBA1C", status="X"))).results == []


def test_segmented_cells_and_bands_add_up_only_within_one_specimen():
    segmented, bands = obx("769-0", 40, "%"), obx("764-1", 5, "%")
    assert one_value(segmented, bands).value == 45
    assert read(oru(pid(), obr(), segmented, obr("A2"), bands)).results == []


@given(st.integers(0, 200), st.integers(0, 20), st.binary(max_size=6))
def test_a_damaged_message_is_read_or_refused_and_never_crashes(start, length, noise):
    message = oru()
    with suppress(InputError):
        delivery = read(message[:start] + noise + message[start + length :])
        assert len(delivery.results) <= 1


@pytest.mark.parametrize(
    ("segment", "expected"),
    [
        (obx("777-3", "18,000", "/uL", kind="ST"), 18),
        (obx("2532-0", "1,610", "U/L", kind="ST"), 1610),
        (obx("3255-7", "<60 mg/dL", "", kind="TX"), 0.6),
    ],
)
def test_numbers_sent_as_text_are_read(segment, expected):
    assert one_value(segment).value == expected


def test_a_zero_that_stands_for_a_pending_result_is_no_value():
    assert one_value(obx("3255-7", "0.0", "g/L", "I"), obx("777-3", 18, "G/L", "I")).value == 18


def test_promyelocytes_are_their_own_analyte_with_their_own_range():
    message = oru(pid(), obr(), obx("709-6", 2, "%"), obx("783-1", 60, "%"))
    assert values(only(message)) == {"Blasts_percent": 2, "Promyelocytes_percent": 60}
    assert values(only(message.replace(b"|60|", b"|999|"))) == {"Blasts_percent": 2}


@pytest.mark.parametrize(("panel", "withdrawn"), [("COAG", "Fibrinogen_g_L"), ("5902-2", "INR")])
def test_a_cancelled_coagulation_order_no_longer_reassures(panel, withdrawn):
    cancelled = values(only(oru(pid(), obr(panel=panel, status="X"))))
    assert cancelled[withdrawn] is None
    assert "Platelets_G_L" not in cancelled


def test_the_age_may_be_a_result_or_a_year_of_birth():
    message = oru(pid().replace("19800615", "1980"), obr(), PLATELETS, obx("X17", 41, "a"))
    assert only(message, codes={"X17": "age"}).age == 41
    assert only(message).age == 44
