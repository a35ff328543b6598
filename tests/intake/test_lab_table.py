import csv
import io
import re
from math import isnan

import pytest

from hemastream.errors import InputError
from hemastream.labs.intake.vocabulary.site import Site
from hemastream.labs.table import read_lab_table
from hemastream.labs.values import COLUMNS
from tests.tables.forms import workbook

CLEAN = """id,age,WBC_G_L,Platelets_G_L,Monocytes_percent,PT_percent,Fibrinogen_g_L,LDH_UI_L
007,41,1.234,18,2,55,0.8,1250
008,67,7.5,240,8,,3.1,190
"""
COMMAS = CLEAN.replace(",", ";").replace(".", ",")
BODY = CLEAN.partition("\n")[2]


def table_of(content, **site):
    return read_lab_table(content.encode() if isinstance(content, str) else content, Site(**site))


def rows_of(content, **site):
    return [
        {name: value for name, value in zip(COLUMNS, row, strict=True) if not isnan(value)}
        for row in table_of(content, **site).values.tolist()
    ]


def as_workbook(text):
    headings, *rows = csv.reader(io.StringIO(text))
    typed = [[row[0], *(float(cell) if cell else None for cell in row[1:])] for row in rows]
    return workbook(Results=[headings, *typed])


@pytest.mark.parametrize(
    "saved",
    [
        COMMAS,
        COMMAS.replace("1250", "1.250"),
        CLEAN.replace("1250", '"1,250"'),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",,", ",NA,"),
        CLEAN.upper(),
        "Haematology export\n\n" + CLEAN + "Total,108,8.7,258,10,55,3.9,1440\n",
        as_workbook(CLEAN),
        re.sub(r"(0\.8|3\.1)", r"\1 g/L", CLEAN).replace(",18,", ",18 L,"),
        "MRN,Age,WBC,PLT,Mono,PT,Fib,LDH\n,years,10^9/L,G/L,%,%,g/L,U/L\n" + BODY,
        (
            "Patient;Âge;Leucocytes (/µL);Plaquettes (10³/µL);% mono;TP (%);Fibrinogène (mg/dL);"
            "LDH (UI/L)\n007;41;1234;18;2;55;80;1250\n008;67;7500;240;8;;310;190\n"
        ).encode("cp1252"),
    ],
    ids=lambda _: "",
)
def test_a_table_reads_the_same_in_every_form(saved):
    table = table_of(saved)
    assert table.ids == ["007", "008"]
    assert rows_of(saved) == rows_of(CLEAN)
    assert table.remarks(0) == table.remarks(1) == table.faults == []


@pytest.mark.parametrize(
    ("heading", "cell", "expected"),
    [
        ("White blood cell count (x10E3/uL)", "4.5", {"WBC_G_L": 4.5}),
        ("Platelet count [K/cumm]", "45", {"Platelets_G_L": 45}),
        ("Platelets", "45", {"Platelets_G_L": 45}),
        ("Haemoglobin (Hb), G/DL", "9.1", {"Hb_g_L": 91}),
        ("MCHC %", "33", {"MCHC_g_L": 330}),
        ("Absolute monocyte count", "0.4", {"Monocytes_G_L": 0.4}),
        ("Monocytes (%)", "0.4", {"Monocytes_percent": 0.4}),
        ("PT (sec)", "14", {"PT_s": 14}),
        ("PT-INR", "1.4", {"INR": 1.4}),
        ("Quick", "62", {"PT_percent": 62}),
        ("LDH (µkat/L)", "5", {"LDH_UI_L": 300}),
        ("Age (months)", "18", {"age": 1.5}),
        ("Fibrinogen", "85 mg/dL", {"Fibrinogen_g_L": 0.85}),
        ("Fibrinogen", "85", {"Fibrinogen_g_L": 0.85}),
        ("Fibrinogène (g/L)", "inf. à 0,4", {"Fibrinogen_g_L": 0.4}),
        ("Fibrinogen n. Clauss [mg/dl]", "85 -", {"Fibrinogen_g_L": 0.85}),
        ("Quick (TPZ) [%]", "52", {"PT_percent": 52}),
        ("Lymphozyten rel. [%]", "60", {"Lymphocytes_percent": 60}),
        ("LDH 37°C [U/l]", "1.610", {"LDH_UI_L": 1610}),
        ("Polynucléaires neutrophiles (G/L)", "0,3", {"ANC_G_L": 0.3}),
        ("Plaquetas (x10³/µL)", "18", {"Platelets_G_L": 18}),
        ("MO%", "3", {"Monocytes_percent": 3}),
        ("WBC", "145", {"WBC_G_L": 145}),
        ("WBC", "1900", {"WBC_G_L": 1.9}),
        ("Promyelocytes %", "60", {"Promyelocytes_percent": 60}),
        ("Promyelocytes %", "1", {"Promyelocytes_percent": 1}),
    ],
)
def test_a_heading_gives_the_test_and_its_unit(heading, cell, expected):
    assert rows_of(f"MCV\t{heading}\n90\t{cell}\n") == [{"MCV_fL": 90, **expected}]


@pytest.mark.parametrize(
    ("heading", "cell", "cause"),
    [
        ("Fibrinogen (umol/L)", "3", "unknown"),
        ("Hb (g/mL)", "125", "unknown"),
        ("Fibrinogen antigen (g/L)", "3", "not recognised"),
        ("Fibrinogen", "15", "needs a unit"),
        ("WBC", "800", "needs a unit"),
        ("Platelets", "1500", "needs a unit"),
        ("Hb", "9", "needs a unit"),
        ("Monocytes", "5", "needs a unit"),
        ("PT", "45", "needs a unit"),
        ("PT (%)", "0.45", "not 0.45"),
        ("PT (%)", "14 s", "not in the unit"),
        ("Fibrinogen (g/L)", "1,234", "could be 1.234 or 1234"),
        ("Platelets (G/L)", "5-10", "unknown unit"),
        ("Platelets (G/L)", "clumped", "not a number"),
    ],
)
def test_a_doubtful_value_is_left_out_and_named(heading, cell, cause):
    content = f"MCV;{heading}\n90;{cell}\n"
    finding = {"Count_unusable": 1} if heading.startswith(("WBC", "Platelets")) else {}
    assert rows_of(content) == [{"MCV_fL": 90, **finding}]
    (remark,) = table_of(content).remarks(0)
    assert cause in remark


def test_one_odd_cell_spares_its_column():
    content = "id,Platelets\na,45 clumped\nb,230\nc,9000 /uL\n"
    assert rows_of(content) == [{"Count_unusable": 1}, {"Platelets_G_L": 230}, {"Platelets_G_L": 9}]


def test_a_bound_is_kept_and_marked():
    table = table_of(CLEAN.replace("0.8", "<0.4"))
    assert table.comparators == {0: {"Fibrinogen_g_L": "<"}}
    assert "<0.4" in table.remarks(0)[0]


def test_two_columns_for_one_test_must_agree():
    content = "id,WBC (G/L),WBC (/uL)\na,4.5,4500\nb,,900\nc,4.5,900\n"
    assert rows_of(content) == [{"WBC_G_L": 4.5}, {"WBC_G_L": 0.9}, {"Count_unusable": 1}]


def test_segmented_cells_and_bands_add_up_to_neutrophils():
    assert rows_of("Segs %,Bands %\n40,5\n") == [{"ANC_percent": 45}]


def test_age_comes_from_the_dates_of_birth_and_collection():
    content = "DOB,Date,MCV\n15/06/1980,01/06/2025,90\n15/06/1980,,90\n"
    assert [row.get("age") for row in rows_of(content)] == [44, None]
    assert "needs a date of collection" in table_of(content).remarks(1)[0]


def test_another_fluid_is_not_scored_but_a_sample_id_is_no_fluid():
    assert rows_of("Sample,WBC_G_L\nCSF,0.1\nBM-1024,3\n") == [{}, {"WBC_G_L": 3}]


def test_a_site_can_name_its_own_headings():
    assert rows_of("id,H17\na,80\n", codes={"h17": "Fibrinogen (mg/dL)"}) == [
        {"Fibrinogen_g_L": 0.8}
    ]


def test_a_table_without_blood_tests_is_refused():
    with pytest.raises(InputError, match="No column holds a blood test"):
        table_of("id,age,sodium\na,40,140\n")


@pytest.mark.parametrize(
    ("headings", "cells", "name", "expected"),
    [
        ("WBC,Neutrophils,Lymphocytes", "1.9,0.3,0.9", "ANC_G_L", 0.3),
        ("WBC,Neutrophils,Lymphocytes", "1.9,15,60", "ANC_percent", 15),
        ("WBC,Neutrophils,Lymphocytes", "50,10,5", "ANC_G_L", None),
        ("WBC,ANC", "1.9,40", "ANC_G_L", 0.04),
        ("WBC,ALC", "401,350", "Lymphocytes_G_L", 350),
        ("MCHC,Hb", "34,8.5", "Hb_g_L", 85),
        ("MCHC,Hb", "21,8.5", "Hb_g_L", None),
        ("Plaquettes,TP", "18,52", "PT_percent", 52),
        ("Platelets,TP", "18,52", "PT_percent", None),
        ("Platelets,Platelets unit", "1.8,10^4/uL", "Platelets_G_L", 18),
        ("Platelets,Unit", "900,/uL", "Platelets_G_L", 0.9),
        ("Platelets,Unit", "1.8,lakh/cumm", "Platelets_G_L", 180),
        ("Platelets,Unit", "18,/hpf", "Platelets_G_L", None),
        ("Platelets,Unit", "18,ICU", "Platelets_G_L", 18),
        ("WBC;Platelets", "1.900;18.000", "Platelets_G_L", 18),
    ],
)
def test_the_other_columns_settle_a_unit_or_it_stays_unknown(headings, cells, name, expected):
    assert rows_of(f"{headings}\n{cells}\n")[0].get(name) == expected


@pytest.mark.parametrize(("usual", "name"), [(12, "PT_s"), (95, "PT_percent")])
def test_a_whole_ward_settles_whether_pt_is_in_seconds(usual, name):
    assert rows_of("id,PT\na,40\n" + f"b,{usual}\n" * 4)[0] == {name: 40}


def test_patient_numbers_under_pt_are_no_prothrombin_times():
    content = "Pt,MCV\n" + "".join(f"{number},90\n" for number in range(61, 66))
    assert rows_of(content)[0] == {"MCV_fL": 90}


def test_a_value_in_another_unit_than_its_column_is_not_converted():
    content = "Fibrinogen\n310\n280\n3.1\n"
    assert rows_of(content)[2] == {}
    assert "'3.1' has no known unit" in table_of(content).remarks(2)[-1]


def test_unknown_columns_are_named_if_they_may_be_the_blood_count():
    assert "BIELE" in table_of("id,BIELE,MCV\na,1.9,90\n").remarks(0)[0]
    assert table_of(CLEAN.replace("age", "weight")).remarks(0) == []


def test_a_cancelled_row_is_not_scored():
    assert rows_of("Status,WBC_G_L\ncancelled,7\nD,3\n") == [{}, {"WBC_G_L": 3}]


def test_a_last_row_that_may_be_cut_short_is_scored_and_says_so():
    table = table_of(CLEAN + "009,50,2,20")
    assert table.ids[-1] == "009"
    assert "file ends within this row" in table.remarks(2)[0]
