import pytest

from hemastream.labs.intake.vocabulary.findings import (
    auer_rods,
    is_rejection,
    is_unclottable,
    presence,
)
from tests.intake.messages import PLATELETS, obr, obx, only, oru, pid, read, values


@pytest.mark.parametrize(
    "text",
    [
        "Auer rods seen",
        "AUER RODS PRESENT.",
        "Hypergranular cells, some faggot cells. ?APL",
        "No platelet clumps, Auer rods seen",
        "No clumps\nAuer rods present",
        "No Auer rods on the first film, but faggot cells on the second",
        "Blasts without granules but with Auer rods",
        "Blasts with no maturation and Auer rods present",
        "Auer rods present, no schistocytes",
        "Not clumped - Auer rods ++",
        "Auer rods cannot be excluded",
        "Platelets not clumped, blasts or promyelocytes with Auer rods",
        "Reviewed for blasts: Auer rods seen",
        "Film reviewed for low platelets shows Auer rods",
        "Auerstäbchen nachweisbar",
        "Présence de corps d’Auer en fagots",
        "Se observan bastones de Auer",
    ],
)
def test_auer_rods_that_were_seen_are_found(text):
    assert auer_rods(text) is True


@pytest.mark.parametrize(
    "text",
    [
        "Auer rods not seen",
        "Auer rods are not identified.",
        "Auer rods: absent",
        "Auer rods - negative",
        "Auer rods: none",
        "Auer rods: No",
        "Auer rods (not detected)",
        "No Auer rods",
        "No definite Auer rods or faggot cells seen",
        "No blasts, promyelocytes or Auer rods",
        "No blasts, Auer rods or dysplasia",
        "No Auer rods, faggot cells, schistocytes",
        "No blasts with Auer rods seen",
        "No Auer rods or\nfaggot cells",
        "Auer rods and faggot cells not seen",
        "Auer rods/faggot cells absent",
        "Negative for Auer rods",
        "Blasts without Auer rods",
        "Blasts lack Auer rods",
        "keine Auerstäbchen",
        "Auer-Stäbchen nicht nachweisbar",
        "Pas de corps d'Auer",
        "Absence de corps d'Auer",
        "No se observan bastones de Auer",
    ],
)
def test_auer_rods_that_were_denied_are_not(text):
    assert auer_rods(text) is False


@pytest.mark.parametrize(
    "text",
    [
        "Please look for Auer rods",
        "Previously Auer rods",
        "Dauer der Therapie",
        "Phoned to Dr Auer",
        "Validiert: Auer",
    ],
)
def test_a_request_a_history_or_a_surname_says_nothing_of_this_smear(text):
    assert auer_rods(text) is None


@pytest.mark.parametrize(
    ("answer", "seen"),
    [("Present", True), ("2+", True), ("52101004", True), ("see note", None)]
    + [(text, False) for text in ("Not seen", "None seen", "NEG", "0", "0.0", "No", "keine", "-")],
)
def test_the_answer_to_a_test_for_auer_rods_is_read(answer, seen):
    assert presence(answer) is seen


@pytest.mark.parametrize(
    ("text", "rejected"),
    [
        ("SPECIMEN CLOTTED - please repeat", True),
        ("QNS", True),
        ("Insufficient sample", True),
        ("Insufficient sample for analysis", True),
        ("Probe geronnen", True),
        ("Tube coagulé", True),
        ("Specimen not clotted", False),
        ("Checked, no clot detected", False),
        ("Checked for clots in tube", False),
        ("Probe nicht geronnen", False),
        ("Previous specimen clotted", False),
        ("Repeat of clotted specimen", False),
        ("Repeat if clotted", False),
        ("Insufficient cells to count", False),
        ("Insufficient sample for ESR", False),
        ("Clots in urine", False),
    ],
)
def test_only_this_specimens_rejection_counts(text, rejected):
    assert is_rejection(text) is rejected


def test_no_clot_is_a_finding_only_in_place_of_a_clotting_result():
    assert is_unclottable("No clot detected", "INR")
    assert is_unclottable("undetectable", "Fibrinogen")
    assert is_unclottable("Plasma unclottable")
    assert not is_unclottable("No clot detected", "Platelets")
    assert not is_unclottable("No clot detected")


@pytest.mark.parametrize(
    ("segments", "added"),
    [
        (["NTE|1||Faggot cells & blasts"], {"Auer_rods": 1}),
        (["NTE|1||No Auer rods"], {"Auer_rods": 0}),
        ([obx("11281-3", "2667000^Present", "", kind="CWE")], {"Auer_rods": 0}),
        ([obx("11281-3", "P^Present", "", kind="CWE"), "NTE|1||No faggots"], {"Auer_rods": 1}),
        ([obx("5909-7", "Blasts~Auer rods seen", "", kind="TX")], {"Auer_rods": 1}),
        ([obx("3255-7", "NO CLOT", "g/L", kind="ST")], {"No_clot": 1}),
        ([obx("3255-7", "No clot", "g/L", "X", "ST")], {"No_clot": 1, "Fibrinogen_g_L": None}),
        ([obx("3255-7", "", "g/L"), "NTE|1||Undetectable"], {"No_clot": 1}),
        (["NTE|1||Checked: no clot"], {}),
        (["NTE|1||Sample clotted"], {"Specimen_rejected": 1}),
        ([obx("2823-3", "QNS", "mmol/L", kind="ST")], {}),
        (["SPM|1|||BLD" + "|" * 17 + "QS"], {"Specimen_rejected": 1}),
        (["SPM|1|||BLD" + "|" * 20 + "COOL~CLOT"], {"Specimen_rejected": 1}),
        (["SPM|1|||BLD" + "|" * 20 + "COOL"], {}),
        ([obx("6690-2", 3, "")], {"Count_unusable": 1}),
        ([obx("6690-2", 9999, "G/L")], {"Count_unusable": 1}),
        ([obx("6690-2", "", "G/L", "I")], {}),
    ],
)
def test_findings_travel_beside_the_values(segments, added):
    assert values(only(oru(pid(), obr(), PLATELETS, *segments))) == {"Platelets_G_L": 18} | added


def test_a_count_that_cannot_be_used_is_published_as_such():
    delivery = read(oru(pid(), obr(), obx("777-3", 18, "")))
    assert [values(each) for each in delivery.results] == [{"Count_unusable": 1}]
    assert "no unit" in delivery.faults[0]


def test_a_rejection_outlives_the_cancellation_that_it_explains():
    found = values(only(oru(pid(), obr(status="X"), "NTE|1||Clotted")))
    assert (found["Specimen_rejected"], found["Platelets_G_L"]) == (1, None)


def test_another_departments_rejected_tube_is_no_result():
    assert read(oru(pid(), obr(panel="UE"), "NTE|1||Specimen rejected")).results == []
