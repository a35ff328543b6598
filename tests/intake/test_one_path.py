"""The same words give the same values in both shapes of table."""

import pytest

from hemastream.labs.intake.files import read_results
from hemastream.labs.table import read_lab_table
from hemastream.labs.values import INDEX


@pytest.mark.parametrize(
    ("promyelocytes", "comment", "analyte", "expected"),
    [
        ("", "promyelocytes 40%", "Promyelocytes_percent", 40),
        ("12", "promyelocytes 40%", "Promyelocytes_percent", 12),
        ("20-30", "", "Count_unusable", 1),
    ],
)
def test_promyelocytes_count_alike_in_any_table(promyelocytes, comment, analyte, expected):
    wide = f"patient id,WBC (G/L),Promyelocytes (%),comment\nA,3,{promyelocytes},{comment}\n"
    long = (
        "patient id,test,value,unit,comment\n"
        f"A,WBC,3,G/L,{comment}\nA,Promyelocytes,{promyelocytes},%,\n"
    )
    assert read_lab_table(wide.encode()).values[0, INDEX[analyte]] == expected
    for content in (wide, long):
        (result,) = read_results(content.encode()).results
        assert [each.value for each in result.observations if each.analyte == analyte] == [expected]
