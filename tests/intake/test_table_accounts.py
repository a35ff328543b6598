"""Every row and cell of a table ends in one recorded way, and findings are read from words."""

import csv
import io
import random
from collections import Counter
from datetime import UTC, datetime

import pytest

from hemastream.errors import InputError
from hemastream.labs.intake.accounting.ledger import LEFT_OUT
from hemastream.labs.intake.files import stream_results
from hemastream.labs.intake.results.arrival import Arrival
from hemastream.labs.values import check_value
from tests.intake.messages import only, read, values
from tests.intake.test_lab_table import rows_of, table_of


def fates(delivery):
    counts = Counter()
    for line, count in delivery.ledger.values.items():
        counts[line.fate] += count
    return counts


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def streamed(content, **site):
    (result,) = read(content, **site).results
    return values(result)


def test_qualified_names_are_read_from_rows_of_results():
    content = """Patient ID,Label,Value,Unit
A,White Blood Cells,2.4,K/uL
A,"Fibrinogen, Functional",66,mg/dL
A,INR(PT),1.7,
A,WBC,50,#/hpf
A,Fibrinogen antigen,300,mg/dL
"""
    assert streamed(content) == {"WBC_G_L": 2.4, "Fibrinogen_g_L": 0.66, "INR": 1.7}
    assert fates(read(content)) == {"used": 3, "other_fluid": 1, "not_needed": 1}


def test_suffixes_tell_percentages_from_counts():
    first, _ = rows_of("id,WBC,LYMp,LYMn\nA,50.5,80.0,40.4\nB,5.5,20.0,1.1\n")
    assert first == {"WBC_G_L": 50.5, "Lymphocytes_percent": 80, "Lymphocytes_G_L": 40.4}


def test_an_analysers_export_gives_the_age_and_not_its_research_columns():
    content = (
        "Date,Time,Sample No.,Patient ID,Birth,NEUT%(%),NEUT#(10^3/uL),[NEUT#&(10^3/uL)]\n"
        "2025/05/02,07:15:00,31,A,2019/01/20,30.0,0.80,0.40\n"
    )
    result = only(content)
    assert (result.age, result.observations[0].specimen) == (6, "31")
    assert values(result) == {"ANC_percent": 30, "ANC_G_L": 0.8}
    unread = [line.code for line in read(content).ledger.values if line.fate == "not_needed"]
    assert unread == ["[NEUT#&(10^3/uL)]"]


def test_counts_in_lakhs_are_read():
    content = 'id,TLC (/cumm),Platelet count (/cumm)\nA,"1,35,000","19,000"\n'
    assert rows_of(content) == [{"WBC_G_L": 135, "Platelets_G_L": 19}]


@pytest.mark.parametrize(
    "content", ["SUBJECT_ID,ITEMID,VALUE,VALUEUOM\nA,7001,21,K/uL\n", "MRN,7001\nA,21\n"]
)
def test_a_sites_item_ids_are_read_once_mapped_and_named_until_then(content):
    assert streamed(content, codes={"7001": "Platelets (G/L)"}) == {"Platelets_G_L": 21}
    arrival = Arrival(datetime.now(UTC))
    with pytest.raises(InputError):
        list(stream_results(content.encode(), {}, arrival))
    assert [(line.fate, line.code) for line in arrival.ledger.values] == [("unknown_code", "7001")]


@pytest.mark.parametrize(
    "content",
    [
        "MRN,PLT (tys/ul)\nA,21\n",
        "MRN,PLT,Unit\nA,21,tys/ul\n",
        "MRN,Test,Value,Unit\nA,PLT,21,tys/ul\n",
    ],
)
def test_a_sites_unit_is_read_once_mapped_and_named_until_then(content):
    assert streamed(content, units={"tys/ul": "10^3/uL"}) == {"Platelets_G_L": 21}
    assert streamed(content) == {"Count_unusable": 1}
    (line,) = read(content).ledger.values
    assert (line.fate, line.unit, line.test) == ("unknown_unit", "tys/ul", "Platelets")


@pytest.mark.parametrize(
    ("name", "unit", "cell", "expected"),
    [
        ("Auer rods", "", "present", {"Auer_rods": 1}),
        ("Auer rods", "", "1", {"Auer_rods": 1}),
        ("Auer rods", "", "not seen", {"Auer_rods": 0}),
        ("Auer rods", "", "perhaps", {}),
        ("Morphology", "", "Faggot cells seen", {"Auer_rods": 1}),
        ("Comment", "", "No Auer rods", {"Auer_rods": 0}),
        ("Comment", "", "Specimen clotted", {"Specimen_rejected": 1}),
        ("Fibrinogen", "g/L", "no clot", {"No_clot": 1}),
        ("Fibrinogen", "g/L", "0.7 (phoned to ward)", {"Fibrinogen_g_L": 0.7}),
        ("Platelets", "G/L", "clotted", {"Specimen_rejected": 1, "Count_unusable": 1}),
        ("Platelets", "G/L", "clumped", {"Count_unusable": 1}),
        ("Platelets", "G/L", "18000", {"Count_unusable": 1}),
        ("Platelets", "G/L", "pending", {}),
        ("Blasts", "%", "3+", {}),
        ("Promyelocytes", "%", "60", {"Promyelocytes_percent": 60}),
    ],
)
def test_both_shapes_give_the_same_findings_scored_or_streamed(name, unit, cell, expected):
    by_patient = f"MRN,WBC (G/L),{name} {unit}\nA,2.5,{cell}\n"
    by_result = f"MRN,Test,Value,Unit\nA,WBC,2.5,G/L\nA,{name},{cell},{unit}\n"
    expected = {"WBC_G_L": 2.5, **expected}
    assert streamed(by_patient) == streamed(by_result) == possible(rows_of(by_patient)[0])
    assert streamed(by_patient) == expected
    assert fates(read(by_patient)) == fates(read(by_result))


def possible(row):
    checked = {name: check_value(name, value)[0] for name, value in row.items()}
    return {name: value for name, value in checked.items() if value is not None}


def test_a_comment_beside_a_result_is_read():
    content = "MRN,Test,Value,Unit,Comments\nA,Blasts,12,%,some with Auer rods\n"
    assert streamed(content) == {"Blasts_percent": 12, "Auer_rods": 1}


def test_a_site_can_name_its_column_of_auer_rods():
    assert streamed("MRN,WBC_G_L,M7\nA,2,+\n", codes={"M7": "Auer rods"})["Auer_rods"] == 1


def test_a_rejection_outlives_the_cancellation_of_its_row():
    content = "MRN,Status,WBC_G_L,Comment\nA,cancelled,7,clotted\n"
    assert rows_of(content) == [{"Specimen_rejected": 1}]
    assert streamed(content) == {"WBC_G_L": None, "Specimen_rejected": 1}


def test_a_correction_without_a_usable_value_withdraws_the_old_one():
    assert streamed("MRN,Status,MCV,INR\nA,corrected,90,wrong\n") == {"MCV_fL": 90, "INR": None}


def test_an_analysers_channel_yields_to_its_reported_count():
    content = "id,PLT (G/L),PLT-I (G/L),PLT-F (G/L)\na,18,40,18\nb,,40,20\n"
    assert rows_of(content) == [{"Platelets_G_L": 18}, {"Platelets_G_L": 20}]


def test_the_microscopes_differential_outranks_the_analysers():
    content = "Neutrophils % (auto),Neutrophils % (manual)\n80,6\n70,\n"
    assert rows_of(content) == [{"ANC_percent": 6}, {"ANC_percent": 70}]


def test_of_two_kinds_of_blast_the_higher_counts():
    assert rows_of("Blasts %,Myeloblasts %\n60,0\n") == [{"Blasts_percent": 60}]


def test_a_look_alike_is_no_unusable_count():
    content = "id,WBC_G_L,Platelet volume (fL),Platelet smear\na,5,9.1,low\n"
    assert rows_of(content) == [{"WBC_G_L": 5}]


def test_an_unknown_column_or_test_is_named_if_something_essential_is_lacking():
    (remark,) = table_of("id,Age,WBC_G_L,PLT_G_L,RBC,FGN\na,40,2,20,3.1,0.7\n").remarks(0)
    assert remark == "Columns not recognised: FGN."
    result = only("MRN,Test,Value,Unit\nA,WBC,2,G/L\nA,Eos,0.1,G/L\nA,Plytki,20,G/L\n")
    assert result.left_out == ("Tests not recognised: Plytki.",)


def test_results_of_no_patient_are_scored_under_their_specimen_and_day():
    content = "Sample ID,Date,Test,Value,Unit\n" + "".join(
        f"17,2025-03-0{day},{test},5,G/L\n" for day in (1, 2) for test in ("WBC", "PLT")
    )
    first, second = read(content).results
    assert first.patient.id == second.patient.id == "17"
    assert first.key != second.key


def test_a_row_of_totals_is_no_result():
    delivery = read("MRN,Age,Test,Value,Unit\nA,90,WBC,2,G/L\nTotal,180,,2,\n")
    assert (len(delivery.results), delivery.faults) == (1, [])


CELLS = ["", "", "NA", "4.5", "18", "<0.4", "9999", "clotted", "no clot", "3+", "7 L", "2 xx", "?!"]
TESTS = ["WBC (G/L)", "PLT", "Fibrinogen (g/L)", "Monocytes", "LDH (x/y)", "Sodium", "Auer rods"]


@pytest.mark.parametrize("seed", range(40))
def test_every_row_and_cell_is_accounted_for_and_the_stream_agrees_with_the_matrix(seed):
    rng = random.Random(seed)
    tests = ["MCV", *rng.sample(TESTS, 4)]
    cells = [[rng.choice(CELLS) for _ in tests] for _ in range(12)]
    owners = [[f"P{row}", rng.choice(["EDTA"] * 5 + ["CSF"])] for row in range(len(cells))]
    rows = list(zip(owners, cells, strict=True))
    wide = as_csv([["Ward 7"], ["MRN", "Material", *tests], *(a + b for a, b in rows), ["x"] * 20])
    long = [[*a, test, cell] for a, b in rows for test, cell in zip(tests, b, strict=True)]

    by_patient = read(wide)
    assert by_patient.ledger.count() == sum(bool(cell) for row in cells for cell in row)
    assert by_patient.ledger.parts.total() == len(rows) + 2
    by_result = read(as_csv([["MRN", "Material", "Test", "Value"], *long]))
    assert by_result.ledger.count() == by_result.ledger.parts.total() == len(long)
    assert by_patient.ledger.count("unread") == by_result.ledger.count("unread") == 0

    sent = {result.patient.id: values(result) for result in by_patient.results}
    for (patient, _), row in zip(owners, rows_of(wide), strict=True):
        assert sent.get(patient, {}) == possible(row)


@pytest.mark.parametrize("name", ["eicudemo", "mimic3demo", "tongji"])
def test_whole_stays_are_read_but_for_impossible_values(outside_data, name):
    lines = (outside_data / "stays" / f"{name}.csv").read_text().splitlines(keepends=True)[:3001]
    ledger = read("".join(lines)).ledger
    assert ledger.count("used", "impossible") == len(lines) - 1
    assert ledger.count(*LEFT_OUT) < 10
