"""Other people's messages and tables."""

import csv
import json
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from hemastream.labs.intake.vocabulary.loinc import LOINC
from hemastream.labs.intake.vocabulary.units import conversion
from hemastream.labs.table import read_lab_table
from hemastream.labs.values import INDEX
from tests.intake.messages import read, values

ZONE = ZoneInfo("America/Denver")
SITE_CODES = {
    "11156-7": "WBC",
    "11125-2": "Platelets",
    "tt-0002-01": "Hb",
    "tt-0002-04": "MCV",
    "tt-0002-06": "Platelets",
    "tt-0002-07": "WBC",
    "tt-0002-08": "Neutrophils",
    "tt-0002-09": "Neutrophils",
    "tt-0002-10": "Lymphocytes",
    "tt-0002-11": "Lymphocytes",
    "tt-0002-12": "Monocytes",
    "tt-0002-13": "Monocytes",
    "WBC": "WBC",
    "HGB": "Hb",
    "MCV": "MCV",
    "MCHC": "MCHC",
    "PLTC": "Platelets",
}
NUMBERS = ["01", "02", "03", "04", "05", "06", "07", "10", "11", "12"]


def ours(name):
    return name.replace("Neutrophils", "ANC")


@pytest.fixture(params=NUMBERS)
def example(request, outside_data):
    folder = outside_data / "labs" / "messages"
    (path,) = folder.glob(f"{request.param}-*")
    return path.read_bytes(), json.loads((folder / "expected.json").read_text())[path.name]


def test_each_example_gives_only_right_values_without_settings_and_names_the_rest(example):
    data, expected = example
    delivery = read(data)
    found = {name: value for each in delivery.results for name, value in values(each).items()}
    coded, local = (
        {ours(name): value for name, value in expected[key].items()}
        for key in ("values", "values_needing_site_map")
    )
    assert coded.items() <= found.items() - {("Count_unusable", 1)} <= (coded | local).items()
    remarks = delivery.faults + [text for each in delivery.results for text in each.left_out]
    assert any("site's codes" in text for text in remarks) == bool(local.keys() - found.keys())


def test_each_example_gives_all_its_values_its_age_and_its_time_with_a_site_map(example):
    data, expected = example
    (result,) = read(data, codes=SITE_CODES, timezone=ZONE).results
    wanted = expected["values"] | expected["values_needing_site_map"]
    assert values(result) == {ours(name): value for name, value in wanted.items()}
    assert len(result.observations) == len(wanted)
    assert result.age == expected["age"]
    time = datetime.fromisoformat(expected["collected"])
    assert {each.collected_at for each in result.observations} == {
        time if time.tzinfo else time.replace(tzinfo=ZONE)
    }


def test_every_loinc_code_agrees_with_the_checked_list(outside_data):
    with (outside_data / "labs" / "loinc.csv").open(encoding="utf-8") as file:
        rows = {row["loinc"]: row for row in csv.DictReader(file)}
    for code in LOINC.keys() & rows.keys():
        named = LOINC[code]
        found = conversion(named.test, rows[code]["loinc_example_units"])
        assert found.quantity == ours(rows[code]["analyte"]), code


def test_the_published_patients_read_exactly_as_written(outside_data):
    path = outside_data / "aipal" / "patients.csv"
    table = read_lab_table(path)
    with path.open() as file:
        rows = list(csv.DictReader(file))
    assert table.ids == [row["id"] for row in rows]
    for name in INDEX.keys() & rows[0].keys():
        written = [float(row[name] or "nan") for row in rows]
        np.testing.assert_array_equal(table.values[:, INDEX[name]], written)
    assert len({result.key for result in read(path.read_bytes()).results}) == 906
