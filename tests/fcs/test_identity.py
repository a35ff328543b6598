from pathlib import PurePath

import pytest
from pydantic import ValidationError

from hemastream.errors import InputError
from hemastream.flow.cases.identity import IdentityRules, identify
from hemastream_schemas.base import Patient

SHARED_NAMES = ("CLL", "Monday", "Jan 2027", "2027-01", "20270102", "2027-01-02 run", "Navios1")


def case_id(path, keywords=None):
    return identify(keywords or {}, PurePath(path)).case_id


@pytest.mark.parametrize(
    ("path", "keywords", "expected"),
    [
        ("a CLL04 001.LMD", {"@SAMPLEID1": "27-004512", "@BARCODE": "NoRead"}, "27-004512"),
        ("a.lmd", {"@SAMPLEID1": "", "@BARCODE": "2700451201"}, "2700451201"),
        ("2027-01-02/x_Tube_001.fcs", {"$SRC": "H27.1234"}, "H27.1234"),
        ("a.fcs", {"CASE NUMBER": "C-1042", "$SRC": "PB 2027"}, "C-1042"),
        ("P203/tube1.fcs", {"$SRC": "Specimen_001"}, "P203"),
        ("P203/4.fcs", {}, "P203"),
        ("P203/kappa-lambda.fcs", {}, "P203"),
        ("P203/P203_tube2.fcs", {}, "P203"),
        ("2027/C-1042/T1.fcs", {"CASE NUMBER": "C-1042"}, "C-1042"),
        ("P203_Tube_002.fcs", {}, "P203"),
        ("P203_T1.fcs", {}, "P203"),
        ("P203tube1.fcs", {}, "P203"),
        ("tube2_P203.fcs", {}, "P203"),
        ("P203_Tube1_CD5.fcs", {}, "P203"),
        ("P203/P203_2.fcs", {}, "P203"),
        ("P203/Tube 2 kappa.fcs", {}, "P203"),
        ("P203/Specimen_001_Tube_002.fcs", {}, "P203-Specimen_001"),
        ("27-004512_B1.fcs", {}, "27-004512"),
        ("27-004512_LST.fcs", {}, "27-004512"),
        ("27-004512 kappa lambda.fcs", {}, "27-004512"),
        ("CLL-0042_tube1.fcs", {}, "CLL-0042"),
        ("patient 7/tube1.fcs", {}, "patient 7"),
        ("normal_3/tube1.fcs", {}, "normal_3"),
        ("CLL 12 tube 1.fcs", {}, "CLL 12"),
        ("12.fcs", {}, "12"),
        ("007/tube1.fcs", {}, "007"),
        ("a.fcs", {"$SRC": "PB 27-004512"}, "PB 27-004512"),
        ("sample1.fcs", {"@SAMPLEID1": "XX00_0000"}, "sample1"),
    ],
)
def test_a_case_is_named_as_its_laboratory_would_name_it(path, keywords, expected):
    assert case_id(path, keywords) == expected


@pytest.mark.parametrize(
    "placeholder",
    [
        *("Specimen_001", "NoRead", "Default Patient ID", "Sample 9", "PB", "A1", "-1", "001"),
        *("XXXX", "0000000", "2027-01-02", "02-Jan-27", "CD19/CD5", "Tube_001", "M\ufffdller 1"),
        *("PB 1", "BM_001", "20270102", "02.01.2027 PB", "12/03/1950", "2027-01-02 10:15"),
        *("Specimen_001_1", "Lymphoma panel 2", "B-NHL 1", "10 color", "Ward 12", "TRIAL2027"),
    ],
)
def test_a_placeholder_joins_nothing(placeholder):
    keywords = dict.fromkeys([*IdentityRules().case_keywords, "PATIENT ID"], placeholder)
    assert case_id("P1.fcs", keywords) != case_id("P2.fcs", keywords)
    assert identify(keywords, PurePath("P1.fcs")).patient is None


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Specimen_001_Tube_001.fcs", "Specimen_001_Tube_002.fcs"),
        ("Specimen_001_Tube_001.fcs", "Specimen_001_Tube_001.fcs"),
        ("Experiment_001/Tube_001.fcs", "Experiment_001/Tube_002.fcs"),
        ("tube1.fcs", "tube1.fcs"),
        ("Data.001", "Data.002"),
        ("sample_1.fcs", "sample_2.fcs"),
        ("2027-01-02/1.fcs", "2027-01-02/2.fcs"),
        ("batch 7/1.fcs", "batch 7/2.fcs"),
        ("morning/1.fcs", "morning/2.fcs"),
        ("PB_tube1.fcs", "PB_tube2.fcs"),
        ("monday/sample1.fcs", "tuesday/sample1.fcs"),
        *((f"{folder}/T1.fcs", f"{folder}/T2.fcs") for folder in SHARED_NAMES),
        *((f"{name}_tube1.fcs", f"{name}_tube2.fcs") for name in SHARED_NAMES),
        ("270102_1.fcs", "270102_2.fcs"),
        ("P203/Specimen_001_Tube_001.fcs", "P203/Specimen_002_Tube_002.fcs"),
        ("ward5/P1.fcs", "ward5/P2.fcs"),
        ("site1/P1/tube1.fcs", "site2/P1/tube2.fcs"),
    ],
)
def test_files_that_may_be_two_patients_are_not_joined(one, other):
    assert case_id(one, {"$BTIM": "09:00:00"}) != case_id(other, {"$BTIM": "09:05:00"})


def test_a_misfiled_tube_does_not_join_its_folders_case():
    own = case_id("C-1042/tube1.fcs", {"$SRC": "C-1042"})
    assert case_id("C-1042/tube2.fcs", {"$SRC": "C-1043"}) not in (own, "C-1043")
    assert case_id("C-1042/tube2.fcs", {"$SRC": "C-104"}) != own


def test_the_last_patients_id_left_in_the_keywords_does_not_join_the_next():
    assert case_id("C-1043_tube2.fcs", {"$SRC": "C-1042"}) == "C-1043 (C-1042)"


def test_the_patient_comes_from_keywords_or_the_pattern():
    rules = IdentityRules(file_pattern=r"(?P<patient>\d+)_(?P<case>\d+)", patient_authority="H")
    found = identify({"$SRC": "C-1042"}, PurePath("555_12_b.fcs"), rules)
    assert (found.case_id, found.patient) == ("12", Patient(id="555", authority="H"))
    assert identify({"&10PATIENT ID": "48213"}, PurePath("a.001")).patient == Patient(id="48213")


def test_a_name_that_misses_the_pattern_is_refused():
    with pytest.raises(InputError, match="does not match"):
        identify({}, PurePath("a.fcs"), IdentityRules(file_pattern=r"(?P<case>\d+)"))


@pytest.mark.parametrize("pattern", [r"\d+", "(?P<case>"])
def test_a_pattern_that_finds_no_case_is_refused(pattern):
    with pytest.raises(ValidationError):
        IdentityRules(file_pattern=pattern)


def test_names_in_an_unknown_encoding_stay_apart_and_can_be_sent():
    assert case_id("M\udcfcller.fcs").encode() != case_id("M\udcf6ller.fcs").encode()
