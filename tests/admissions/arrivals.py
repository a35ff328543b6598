"""Untidy feeds, for property tests."""

from hypothesis import strategies as st

from tests.admissions.ward import result

_VALUES = st.fixed_dictionaries(
    {},
    optional={
        "Platelets_G_L": st.sampled_from([10, 20, 250]),
        "Fibrinogen_g_L": st.sampled_from([0.5, 3]),
        "WBC_G_L": st.sampled_from([2, 8]),
        "Monocytes_percent": st.sampled_from([5, 40]),
    },
)


@st.composite
def _results(draw, received):
    status = draw(st.sampled_from(["final"] * 4 + ["preliminary", "corrected", "cancelled"]))
    values = draw(_VALUES)
    return result(
        draw(st.sampled_from([None, 0, 0, 2, 30, 240, 480, 481, 720])),
        dict.fromkeys(values) if status == "cancelled" else values,
        visit=draw(st.sampled_from([None, None, None, "V1", "V2"])),
        specimen=draw(st.sampled_from(["", "", "S1", "S2"])),
        issued=draw(st.sampled_from([None, 730, 731])),
        historical=draw(st.sampled_from([False, False, False, True])),
        received=received,
        status=status,
    )


@st.composite
def two_arrivals(draw):
    """Some results, and the same ones in another order with repeats."""
    count = draw(st.integers(2, 9))
    drawn = [draw(_results(740 + place)) for place in range(count)]
    # Two that differ only in when they were received are one result and its repeat.
    results = [each.model_copy(update={"age": 40 + place / 10}) for place, each in enumerate(drawn)]
    repeats = draw(st.lists(st.sampled_from(results), max_size=3))
    return results, draw(st.permutations(results + repeats))
