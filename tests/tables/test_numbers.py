import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemastream.errors import InputError
from hemastream.tables.numbers import Number, proven_marks, read_number


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("065.88", Number(65.88)),
        (".15", Number(0.15)),
        ("0,125", Number(0.125)),
        ("1.234,5", Number(1234.5)),
        ("1,234.5", Number(1234.5)),
        ("1\u00a0234,5", Number(1234.5)),
        ("1'234", Number(1234)),
        ("2.1E+2", Number(210)),
        ("< 0,4", Number(0.4, "<")),
        ("≥100 %", Number(100, ">=", "%")),
        ("45 10^9/L", Number(45, None, "10^9/L")),
        ("N/A", None),
    ],
)
def test_numbers_are_read_as_typed(text, number):
    assert read_number(text, None) == number


@pytest.mark.parametrize("text", ["clotted", "1.2.3", "inf", "1e999", "<>5", "9" * 200])
def test_other_text_is_refused(text):
    with pytest.raises(InputError, match="not a number"):
        read_number(text, ".")


def test_a_mark_before_three_digits_is_never_guessed():
    assert read_number("1,234", ".").value == 1234
    assert read_number("1,234", ",").value == 1.234
    with pytest.raises(InputError, match=r"could be 1\.234 or 1234"):
        read_number("1,234", None)


def test_only_unmistakable_cells_prove_a_decimal_mark():
    assert proven_marks(["1.234", "12,345", "1.234.567", "7"]) == set()
    assert proven_marks(["1.234", "0,125"]) == {","}
    assert proven_marks(["1,234.5"]) == {"."}


@given(st.integers(0, 10**9), st.integers(0, 4), st.sampled_from([".,", ",.", ", "]))
def test_any_formatted_number_reads_back(whole, places, marks):
    value = whole / 10**places
    text = f"{value:,.{places}f}".translate(str.maketrans(".,", marks))
    assert read_number(text, marks[0]).value == value
