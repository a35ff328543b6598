"""As many values are accounted for as came in, whatever the format and whatever is wrong."""

from contextlib import suppress
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hemastream.labs.intake.accounting.ledger import LEFT_OUT, MAX_LINES, Ledger, Line
from hemastream.labs.intake.results.raw import RawValue
from tests.intake.messages import bundle, obr, observation, oru, pid, read


class Sent(NamedTuple):
    code: str
    name: str
    value: str
    unit: str
    fate: str
    """In a patient's blood."""


KINDS = [
    Sent("777-3", "Platelets", "18", "10*9/L", "used"),
    Sent("3255-7", "Fibrinogen", "0.8", "g/L", "used"),
    Sent("3255-7", "Fibrinogen", "no clot", "g/L", "used"),
    Sent("2951-2", "Sodium", "140", "mmol/L", "not_needed"),
    Sent("99999-9", "Platelets", "18", "10*9/L", "unknown_code"),
    Sent("6690-2", "WBC", "3", "boxes", "unknown_unit"),
    Sent("6690-2", "WBC", "3", "", "no_unit"),
    Sent("718-7", "Hb", "smudged", "g/L", "unreadable"),
    Sent("787-2", "MCV", "9000", "fL", "impossible"),
    Sent("2532-0", "LDH", "pending", "U/L", "pending"),
    Sent("769-0", "Segmented", "40", "%", "pending"),
]
quick = settings(max_examples=40, deadline=None, derandomize=True)
specimens = st.lists(
    st.tuples(
        st.sampled_from(["p1", "p2", ""]),
        st.sampled_from(["Blood", "Blood", "Urine"]),
        st.lists(st.sampled_from(KINDS), min_size=1, max_size=6),
    ),
    max_size=5,
).map(lambda more: [("p1", "Blood", KINDS[:1]), *more])


def as_hl7(specimens):
    return b"".join(
        oru(
            pid(patient),
            obr("", source=f"&{material}"),
            *(f"OBX|1|ST|{one.code}^{one.name}||{one.value}|{one.unit}" for one in sent),
        )
        for patient, material, sent in specimens
    )


def as_fhir(specimens):
    flat = [(patient, material, one) for patient, material, sent in specimens for one in sent]
    return bundle(
        *(
            observation(
                value=one.value,
                unit=one.unit,
                id=f"o{number}",
                specimen={"display": material},
                subject={"reference": f"Patient/{patient}"} if patient else {},
            )
            | {"code": {"coding": [{"code": one.code, "display": one.name}]}}
            for number, (patient, material, one) in enumerate(flat)
        )
    )


def as_table(specimens):
    return "Patient ID,Specimen type,LOINC,Test,Value,Unit\n" + "".join(
        f"{patient},{material},{one.code},{one.name},{one.value},{one.unit}\n"
        for patient, material, sent in specimens
        for one in sent
    )


@pytest.mark.parametrize("write", [as_hl7, as_fhir, as_table])
@quick
@given(specimens=specimens)
def test_every_value_ends_in_exactly_one_way(write, specimens):
    ledger = read(write(specimens)).ledger
    assert ledger.count() == sum(len(sent) for _, _, sent in specimens)
    assert ledger.count("unread") == 0
    of_patients_blood = [
        one.fate for who, material, sent in specimens if who and material == "Blood" for one in sent
    ]
    for fate in {one.fate for one in KINDS} - {"not_needed"}:
        assert ledger.count(fate) == of_patients_blood.count(fate), fate


@quick
@given(specimens=specimens, cut=st.integers(0, 40), kind=st.sampled_from([b"ORU", b"ADT", b"ZZZ"]))
def test_every_message_is_counted_even_if_it_is_refused_or_cut_short(specimens, cut, kind):
    data = as_hl7(specimens).replace(b"ORU", kind)
    data = data[: len(data) - cut]
    ledger = read(data).ledger
    assert ledger.parts.total() == len(specimens)
    assert ledger.count() == data.count(b"\rOBX|")


@quick
@given(st.lists(st.tuples(*[st.sampled_from(["18", "90", "<5", "x", "99999"])] * 3), max_size=8))
def test_every_cell_of_a_table_of_patients_is_accounted_for(rows):
    rows = [("18", "90", "140"), *rows]
    lines = (f"P{number},{','.join(row)}\n" for number, row in enumerate(rows))
    ledger = read("MRN,Platelets (G/L),MCV (fL),Sodium\n" + "".join(lines)).ledger
    assert ledger.parts.total() == len(rows)
    assert ledger.count("used", *LEFT_OUT) == 2 * len(rows)
    assert ledger.count("used") == sum(
        (platelets in ("18", "90", "<5")) + (mcv == "90") for platelets, mcv, _ in rows
    )


def test_values_that_a_reader_never_reaches_are_recorded_as_unread():
    ledger = Ledger()
    with suppress(ValueError), ledger.account("LAB", 3) as account:
        RawValue(["NA"], ["Sodium"], "140", ["mmol/L"]).record(account, "not_needed")
        raise ValueError
    assert ledger.values == {
        Line("LAB", "not_needed", "NA", "Sodium", "mmol/L"): 1,
        Line("LAB", "unread"): 2,
    }


def test_endless_different_codes_are_counted_in_bounded_memory():
    ledger = Ledger()
    with ledger.account("LAB", 2 * MAX_LINES) as account:
        for number in range(2 * MAX_LINES):
            account.record("not_needed", str(number))
    assert (ledger.count("not_needed"), len(ledger.values)) == (2 * MAX_LINES, MAX_LINES + 1)
