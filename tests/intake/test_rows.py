from datetime import UTC, datetime

import pytest

from hemastream.errors import InputError
from hemastream.labs.intake.files import read_results
from hemastream.labs.intake.results.builder import OBSERVATIONS_PER_RESULT
from tests.intake.messages import only, read, values


def keys(content):
    return [result.key for result in read(content).results]


@pytest.mark.parametrize(
    "form",
    [
        "WBC_G_L,MCV\n{},90\n",
        "id,WBC_G_L\n1,{}\n",
        "Patient,WBC_G_L\n1,{}\n",
        "visit,WBC_G_L\n7,{}\n",
        "Name,WBC_G_L\nunknown,{}\n",
        "MRN,WBC_G_L\nNA,{}\n",
        "MRN,WBC_G_L\n1.23457E+11,{}\n",
    ],
)
def test_rows_that_name_nobody_never_merge_across_files(form):
    assert keys(form.format(3)) != keys(form.format(4))
    assert keys(form.format(3)) == keys(form.format(3))


def test_leading_zeros_and_authorities_tell_patients_apart():
    content = "MRN,Authority,WBC_G_L\n07,A,3\n7,A,3\n7,B,3\n7,B,4\n"
    first, second, third, fourth = keys(content)
    assert len({first, second, third}) == 3
    assert third == fourth


def test_one_patients_two_rows_are_two_specimens_even_on_one_day():
    first, second = read("MRN,Date,WBC_G_L\nA,2025-03-01,3\nA,2025-03-01,4\n").results
    assert first.observations[0].specimen != second.observations[0].specimen


def test_ids_do_not_depend_on_arrival_or_on_rows_added_later():
    early = read_results(b"id,WBC_G_L\nA,3\n", received_at=datetime(2020, 1, 1, tzinfo=UTC))
    late = read_results(b"id,WBC_G_L\nA,3\nB,4\n")
    assert early.results[0].id == late.results[0].id
    assert not late.results[0].historical


def test_a_patients_status_cancels_nothing():
    assert values(only("id,status,WBC_G_L\nA,D,3\n")) == {"WBC_G_L": 3}


def test_impossible_values_are_named_and_mchc_is_converted():
    result = only("id,MCHC_g_L,MCV_fL\nA,33.5,9\n")
    assert values(result) == {"MCHC_g_L": 335}
    assert "g/dL" in result.observations[0].note
    assert "MCV 9" in result.left_out[0]


@pytest.mark.parametrize(
    ("dates", "site", "expected"),
    [
        (["2025-07-01 08:30"], {}, "2025-07-01T08:30:00+02:00"),
        (["2025-01-02T08:30Z"], {}, "2025-01-02T08:30:00+00:00"),
        (["45659.25"], {}, "2025-01-02T06:00:00+01:00"),
        (["02.01.2025 08:30"], {}, "2025-01-02T08:30:00+01:00"),
        (["2 Jan 2025 8:30 pm"], {}, "2025-01-02T20:30:00+01:00"),
        (["02/01/2025", "25/01/2025"], {}, "2025-01-02T00:00:00+01:00"),
        (["02/01/2025", "01/25/2025"], {}, "2025-02-01T00:00:00+01:00"),
        (["02/01/2025"], {"date_order": "day_first"}, "2025-01-02T00:00:00+01:00"),
    ],
)
def test_dates_are_read_in_the_sites_zone_and_order(dates, site, expected):
    content = "id,Collected,WBC_G_L\n" + "".join(f"A,{date},3\n" for date in dates)
    result = read(content, timezone="Europe/Paris", **site).results[0]
    assert result.observations[0].collected_at.isoformat() == expected


def test_a_date_and_a_time_in_two_columns_are_joined():
    result = only("id,Date,Time,WBC_G_L\nA,2025-03-01,8:30,3\n", timezone="UTC")
    assert result.observations[0].collected_at == datetime(2025, 3, 1, 8, 30, tzinfo=UTC)


@pytest.mark.parametrize(("date", "cause"), [("02/01/2025", "month first"), ("March", "not a")])
def test_a_doubtful_date_is_named_and_the_values_still_count(date, cause):
    result = only(f"id,Date,WBC_G_L\nA,{date},3\n")
    assert result.observations[0].collected_at is None
    assert cause in result.left_out[0]


RESULT_ROWS = """Patient ID;Age;Sample ID;Material;LOINC;Test;Result;Unit;Status
A;41;S1;EDTA;6690-2;Leukocytes;1,2;G/L;F
B;67;S2;EDTA;;PLT;240;10^9/L;F
A;41;S3;Citrate;;Fibrinogen;<40;mg/dL;P
A;41;S4;Urine;;Leukocytes;25;/uL;F
A;41;S5;;30405-5;Leukocytes;25;/uL;F
A;41;S1;EDTA;;Sodium;140;mmol/L;F
B;67;S2;EDTA;;MCV;;;X
;;;EDTA;;PLT;12;G/L;F
"""


def test_a_table_with_one_row_per_result_is_gathered_by_patient():
    delivery = read(RESULT_ROWS)
    first, second = delivery.results
    assert (first.patient.id, first.age) == ("A", 41)
    assert [
        (each.analyte, each.value, each.comparator, each.status, each.specimen)
        for each in first.observations
    ] == [
        ("WBC_G_L", 1.2, None, "final", "S1"),
        ("Fibrinogen_g_L", 0.4, "<", "preliminary", "S3"),
    ]
    assert values(second) == {"Platelets_G_L": 240, "MCV_fL": None}
    assert delivery.faults == ["Row 9 has no usable patient id."]


def test_results_without_a_patient_column_are_refused():
    with pytest.raises(InputError, match="patient ids"):
        read("test,value,unit\nWBC,3,G/L\n")


def test_results_of_which_none_is_known_are_refused_not_ignored():
    with pytest.raises(InputError, match="site's codes"):
        read("mrn,test,value,unit\nA,H17,3,G/L\n")


def test_a_long_history_is_sent_in_parts_and_loses_nothing():
    count = OBSERVATIONS_PER_RESULT + 1
    rows = "".join(f"A,S{number},WBC,3,G/L\n" for number in range(count))
    results = read("mrn,sample id,test,value,unit\n" + rows).results
    assert [len(result.observations) for result in results] == [count - 1, 1]


@pytest.mark.parametrize(
    "content",
    [
        "IPP;Analyse;Résultat;Unité\nA;Plaquettes;18;G/L\nA;Fibrinogène;<0,4;g/L\n",
        "MRN,Component,Result Value,Units\nA,Platelets,18,K/uL\nA,Fibrinogen,<40,mg/dL\n",
        "MRN,Test,Comparator,Value\nA,Platelets,,18\nA,Fibrinogen,<,0.4\n",
    ],
)
def test_rows_of_results_read_the_same_from_any_system(content):
    result = only(content)
    assert values(result) == {"Platelets_G_L": 18, "Fibrinogen_g_L": 0.4}
    assert result.observations[1].comparator == "<"


def test_an_age_among_the_results_needs_no_unit():
    assert only("mrn,test,value,unit\nA,Age,41,\nA,WBC,3,G/L\n").age == 41
