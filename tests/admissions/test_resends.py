import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hemastream.labs.intake.files import read_results
from tests.admissions.messages import at, fhir, hl7, table
from tests.admissions.test_guarantees import stored
from tests.admissions.ward import Rules

_VALUES = {"WBC": [2, 8], "PLT": [15, 20, 250], "FIB": [0.5, 0.8, 3]}
_COLLECTED = {"S1": 0, "S2": 2, "S3": 500, "S4": 9000}
"""The last is a year ahead."""


@st.composite
def histories(draw):
    visit, messages = draw(st.sampled_from(["V1", ""])), []
    for sent in range(600, 600 + draw(st.integers(2, 8))):
        status = draw(st.sampled_from("FFPCCX"))
        specimen = draw(st.sampled_from(["S1", "S1", *_COLLECTED]))
        tests = draw(st.lists(st.sampled_from(list(_VALUES)), min_size=1, unique=True))
        values = {t: "" if status == "X" else draw(st.sampled_from(_VALUES[t])) for t in tests}
        messages.append(
            {
                "values": values,
                "status": status,
                "specimen": specimen,
                "visit": visit,
                "collected": _COLLECTED[specimen] + draw(st.sampled_from([0, 0, 0, 0.1])),
                "issued": draw(st.sampled_from([None, None, 600, sent])),
                "sent": sent,
            }
        )
    return messages


@settings(max_examples=150, deadline=None)
@given(st.sampled_from([hl7, fhir, table]), histories())
def test_resending_any_earlier_message_changes_nothing(write, messages):
    def read(message):
        delivery = read_results(write(**message), received_at=at(message["sent"]))
        assert delivery.results
        return delivery.results

    history, _ = stored([result for each in messages for result in read(each)], Rules())
    for message in messages:
        for sent in (700, 5000):
            assert stored(read(message | {"sent": sent}), Rules(), history) == (history, [])


@pytest.mark.parametrize("write", [hl7, fhir, table])
def test_each_new_version_takes_effect_and_a_resend_of_an_older_one_does_not(write):
    first, normal = ({"PLT": 18, "FIB": 0.8}, "F"), ({"FIB": 3.8}, "C")
    messages = [first, normal, ({"FIB": 0.7}, "C"), normal, ({"FIB": ""}, "X"), first]
    results = [
        result
        for sent, message in enumerate(messages, start=1)
        for result in read_results(write(*message, sent=sent), received_at=at(sent)).results
    ]
    _, scores = stored(results, Rules())
    assert [each.assessment.values.get("Fibrinogen_g_L") for each in scores] == [
        0.8,
        3.8,
        0.7,
        None,
    ]
