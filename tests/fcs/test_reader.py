"""Every way of storing events gives the same events, and damage gives a clear error."""

import io
from contextlib import suppress

import flowio
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hemastream.errors import InputError
from hemastream.flow.cases.inspection import inspect_file
from hemastream.flow.fcs import limits, read_keywords, read_tube, tube_to_fcs
from hemastream.flow.linear import linear_events
from hemastream.flow.simulation import simulate_case
from tests.fcs.files import dataset, lmd, some_events

EVENTS = some_events()
END = 4096 + EVENTS.nbytes - 1


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8", "<u2", ">u2", "<u4", ">u4", "<u8"])
@pytest.mark.parametrize("version", ["2.0", "3.2"])
def test_every_number_format_gives_the_same_events(dtype, version):
    assert np.array_equal(read_tube(dataset(EVENTS.astype(dtype), version=version)).events, EVENTS)


@given(st.lists(st.sampled_from([2, 3, 4, 8]), min_size=4, max_size=4), st.booleans())
def test_integers_of_mixed_widths_are_masked_to_their_range(widths, big_endian):
    data = b"".join(
        (int(value) | 0xFC00).to_bytes(width, "big" if big_endian else "little")
        for row in EVENTS
        for value, width in zip(row, widths, strict=True)
    )
    bits = {f"$P{n}B": 8 * width for n, width in enumerate(widths, start=1)}
    content = dataset(EVENTS.astype(">u2" if big_endian else "<u2"), keywords=bits, data=data)
    assert np.array_equal(read_tube(content).events, EVENTS)


def test_fcs_3_2_may_give_one_channel_its_own_type():
    mixed = np.rec.fromarrays(EVENTS.T, formats="<u4,<f4,<f4,<f4")
    content = dataset(EVENTS, keywords={"$P1DATATYPE": "I"}, data=mixed.tobytes(), version="3.2")
    assert np.array_equal(read_tube(content).events, EVENTS)


@pytest.mark.parametrize(
    "oddity",
    [
        {"header": (0, 0)},
        {"header": (4096, END + 1), "keywords": {"$ENDDATA": END + 1}},
        {"header": (4000, END)},
        {"header": (4096, 99_999_999)},
        {"header": (0, 0), "keywords": {"$TOT": None, "$NEXTDATA": None}},
        {"header": (4096, 4096), "keywords": {"$ENDDATA": 4096}},
        {"header": (4096, END - 1), "keywords": {"$ENDDATA": END - 1}},
        {"data": EVENTS.tobytes() + bytes(384)},
        {"keywords": {"$NEXTDATA": True}},
        {"keywords": {"$BYTEORD": "1,2,3,4,5,6,7,8"}},
        {"keywords": {"$BEGINDATA": 4090, "$ENDDATA": END - 6}},
        {"keywords": {"$TOT": None, "$BEGINDATA": None, "$ENDDATA": None}, "version": "2.0"},
    ],
)
def test_the_right_offsets_are_found_and_show_what_is_missing(oddity):
    content = dataset(EVENTS, **oddity)
    assert np.array_equal(read_tube(content).events, EVENTS)
    for damaged in (content[: END - 15], content[: END - 99].ljust(len(content), b"\0")):
        with pytest.raises(InputError):
            read_tube(damaged)


@pytest.mark.parametrize("oddity", [{}, {"header": (4096, 0), "keywords": {"$ENDDATA": 0}}])
def test_a_crc_may_follow_the_events(oddity):
    assert np.array_equal(read_tube(dataset(EVENTS, **oddity) + b"00031337").events, EVENTS)


@pytest.mark.parametrize("digits", [3, 6])
def test_events_may_be_digits_of_fixed_width(digits):
    events = EVENTS % 1000
    data = "".join(f"{value:{digits}.0f}" for value in events.ravel()).encode()
    keywords = {"$DATATYPE": "A"} | {f"$P{n}B": digits for n in range(1, 5)}
    assert np.array_equal(read_tube(dataset(events, keywords=keywords, data=data)).events, events)


def test_channels_that_are_mostly_zero_are_no_sign_of_damage():
    events = EVENTS * [1, 0, 0, 0]
    assert np.array_equal(read_tube(dataset(events.astype("<u2"))).events, events)


def test_a_range_that_is_no_power_of_two_keeps_every_value():
    content = dataset(EVENTS.astype("<u2"), keywords={"$P1R": 1000, "$P2R": 1023})
    assert np.array_equal(read_tube(content).events, EVENTS)


def test_a_matrix_in_supplemental_text_is_waited_for():
    extra = b"/$SPILLOVER/2,fl1_a,FL2 A,1,0.01,0.01,1/"
    start = dataset(keywords={"$BEGINSTEXT": END + 1, "$ENDSTEXT": END + len(extra)})
    assert read_tube(start + extra).description.spillover.channels == (2, 3)
    with pytest.raises(InputError, match="not copied in full"):
        read_tube(start + bytes(len(extra)))


def test_a_doubled_delimiter_is_an_empty_value_or_an_escape():
    keywords = read_keywords(dataset(keywords={"A": "", "B": "530/30", "C": "", "D": "x/"}))
    assert [keywords[key] for key in "ABCD"] == ["", "530/30", "", "x/"]


def test_log_amplification_and_gain_are_undone():
    keywords = {"$P3E": "4,0", "$P4E": "4,0,0,1024", "$P1G": "2,5"}
    linear = linear_events(read_tube(dataset(np.full((9, 4), 512, "<u2"), keywords=keywords)))
    assert linear[0] == pytest.approx([204.8, 512, 100, 10.24])


@pytest.mark.parametrize(
    ("version", "top", "expected"), [("3.1", 1024, 512), ("3.0", 10_000, 512), ("3.0", 1024, 100)]
)
def test_floats_are_linear_unless_they_are_an_old_log_amplifiers_channels(version, top, expected):
    keywords = {"$P3E": "4,1", "$P3R": top}
    file = dataset(np.full((9, 4), 512, "<f4"), keywords=keywords, version=version)
    assert linear_events(read_tube(file))[0, 2] == pytest.approx(expected)


def test_floats_need_no_range():
    tube = read_tube(dataset(np.full((9, 4), 512, "<f4"), keywords={"$P3R": "NA", "$P4R": None}))
    assert [channel.range for channel in tube.description.channels] == [1024, 1024, 512, 512]


def test_a_file_without_side_scatter_says_so(tmp_path):
    (tmp_path / "a.fcs").write_bytes(dataset(channels=[("FSC-A", ""), ("FL1-A", "CD5")]))
    (tmp_path / "b.fcs").write_bytes(dataset())
    assert "No side scatter was found" in inspect_file(tmp_path / "a.fcs")[0].heading()
    assert "scatter" not in inspect_file(tmp_path / "b.fcs")[0].heading()


def test_fcs_3_2_says_what_each_channel_measures():
    kinds = ["Forward Scatter", "Side Scatter", "Side Scatter", "Raw Fluorescence", "Index", "Time"]
    keywords = {f"$P{n}TYPE": kind for n, kind in enumerate(kinds, start=1)}
    keywords |= {"$P2FEATURE": "Height", "$P3FEATURE": "Area", "$P4ANALYTE": "CD19"}
    channels = [(f"D{n}", "B cells" if n > 3 else "") for n in range(1, 7)]
    found = read_tube(dataset(None, channels, keywords, version="3.2")).description.channels
    in_use = {channel.name: channel.marker for channel in found if channel.role != "unused"}
    assert in_use == {"D1": "FSC", "D3": "SSC", "D4": "CD19", "D6": "Time"}


def test_an_lmd_gives_its_raw_events_with_the_first_datasets_stains():
    tube = read_tube(lmd(EVENTS))
    assert np.array_equal(tube.events, EVENTS)
    assert [c.marker for c in tube.description.channels] == ["FSC", "CD5", "CD19", "FL1-H"]


def test_only_listed_keywords_are_passed_on():
    private = dict.fromkeys(["$SRC", "$OP", "$FIL", "PATIENT NAME", "@SAMPLEID2"], "PRIVATE")
    description = read_tube(dataset(keywords={**private, "$CYTSN": "A1"})).description
    assert description.keywords == {"$CYTSN": "A1"}
    assert "PRIVATE" not in description.model_dump_json()


def test_what_is_written_reads_back_here_and_in_flowio():
    tube = simulate_case("FL", 1, events=500)[2]
    content = tube_to_fcs(tube)
    assert read_tube(content).description == tube.description
    assert np.array_equal(read_tube(content).events, tube.events)
    assert np.array_equal(flowio.FlowData(io.BytesIO(content)).events, tube.events.ravel())


def with_value(column, value):
    events = EVENTS.copy()
    events[5, column] = value
    return events


def test_an_undefined_value_in_an_unused_channel_cannot_spread():
    channels = (("FSC-A", ""), ("Ratio", ""), ("FL1-A", "CD5"), ("FL2-A", "CD19"))
    tube = read_tube(dataset(with_value(1, np.nan), channels, {"$P1G": 2}))
    assert np.isfinite(linear_events(tube)).all()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"case_id,tube\n", "not an FCS"),
        (dataset(version="1.0"), "FCS 1.0 is not supported"),
        (dataset()[:-1], "cut short"),
        (dataset()[:-400] + bytes(400), "zeros"),
        (dataset(keywords={"$TOT": 199}), "offsets do not fit"),
        (dataset(keywords={"$TOT": 10**12}), "offsets do not fit"),
        (dataset(keywords={"$PAR": 10**9}), "channels"),
        (dataset(keywords={"$PAR": None}), r"lacks the keyword \$PAR"),
        (dataset(keywords={"$MODE": "U"}), "list mode"),
        (dataset(keywords={"$DATATYPE": "X"}), "DATATYPE"),
        (dataset(keywords={"$DATATYPE": "A", "$P1B": "*"}), "no fixed width"),
        (dataset(keywords={"$DATATYPE": "A"} | {f"$P{n}B": 4 for n in "1234"}), "no number"),
        (dataset(keywords={"$BEGINDATA": 4097}, header=(4097, END)) + b"0" * 8, "do not fit"),
        (lmd(EVENTS)[: 4096 + 1200], "cut short"),
        (dataset(keywords={"$BYTEORD": "3,4,1,2"}), "BYTEORD"),
        (dataset(keywords={"$NEXTDATA": 60}), "inside its own"),
        (dataset(EVENTS[:0]), "no events"),
        (dataset(with_value(2, np.inf)), "FL1-A has 1 values"),
        (dataset(keywords={"$NEXTDATA": True}) + dataset(), "2 datasets"),
        (dataset(keywords={"$NEXTDATA": True}) * 401, "more than 400 datasets"),
        (b"FCS3.1          58 9999999" + b"       0" * 4, "more than 4 MiB"),
        (lmd(EVENTS)[:6000], "cut short"),
        (lmd(EVENTS, second={"@CHECKSUM": 1}), "checksum"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_scored_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read_tube(content)


def test_an_oversized_file_is_refused_unread(tmp_path):
    path = tmp_path / "huge.fcs"
    with path.open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="larger than 1,024 MiB"):
        read_tube(path)


SPILL = {"$SPILLOVER": "2,FL1-A,FL2-A,1,0.2,0.1,1"}
SOUND = [dataset(keywords=SPILL), lmd(EVENTS, {"$DFC1TO2": 20})]
KEYS = [*read_keywords(SOUND[0]), "$P3G", "$COMP", "$DFC1TO2", "$BEGINSTEXT", "$ENDSTEXT"]
ODD_VALUES = st.one_of(
    st.sampled_from(
        ["nan", "inf", "-1", "0", "1e29", "1e-300", "24", "I", "12,9e5", "2,3,3,1,1,1,1"]
    ),
    st.integers(0, 10**4),
    st.text(max_size=12),
    st.none(),
)


def assert_usable_or_refused(content):
    with suppress(InputError):
        tube = read_tube(content)
        assert np.isfinite(linear_events(tube)).all()
        assert tube.events.shape == (tube.description.events, len(tube.description.channels))


@settings(max_examples=400)
@given(st.sampled_from(SOUND), st.lists(st.tuples(st.integers(0, 6000), st.binary(max_size=4))))
def test_damaged_bytes_never_crash_the_reader(content, damage):
    damaged = bytearray(content)
    for position, replacement in damage:
        damaged[position : position + len(replacement)] = replacement
    assert_usable_or_refused(bytes(damaged))


@settings(max_examples=400)
@given(
    st.dictionaries(st.sampled_from(KEYS), ODD_VALUES, max_size=3), st.sampled_from(["<f4", "<u4"])
)
def test_odd_keywords_never_crash_the_reader(keywords, dtype):
    assert_usable_or_refused(dataset(EVENTS.astype(dtype), keywords=SPILL | keywords))
