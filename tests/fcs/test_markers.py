import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemastream.flow.fcs.markers import Signal, interpret_channels, marker_of

SPELLINGS = {
    "CD19": ["cd19", "CD 19", "CD-19 APC-A750", "CD19APC", "PE-Cy7 CD19", "CD19_BV421-A"],
    "CD45": ["45 KO", "45-KrO", "CD45OC515", "huCD45", "CD45 RB705", "CD45SuperBright600"],
    "CD5": ["CD5 PerCP-Cy5.5", "CD5-PC5.5", "CD5ECD", "anti-CD5 Spark NIR 685", "CD5:PE"],
    "CD8": ["CD8APC", "CD8-A", "CD8a", "CD8 alpha"],
    "CD11c": ["CD11C", "cd11cPC7", "CD 11 c", "11c APC"],
    "CD79b": ["CD79B-PC5.5", "CD79 b", "CD79β", "CD79beta"],
    "CD45RA": ["cd45ra FITC", "CD45 RA", "CD45-RA PE"],
    "CD62L": ["CD62L-PE"],
    "CD3": ["sCD3", "smCD3 APC"],
    "cyCD3": ["cCD3", "cyt CD3", "CyCD3-PacB", "cy-CD3"],
    "Kappa": ["KAPPA-FITC", "IgK", "sIgκ", "SmIgK", "Ig kappa", "K-FITC"],
    "Lambda": ["lamda", "IgL PE", "λ"],
    "HLA-DR": ["HLADr", "HLA DR-PacBlue", "DR PB"],
    "FMC7": ["FMC-7 FITC"],
    "CD4+CD20": ["CD20/CD4", "CD4+CD20 PB", "CD20+4"],
    "CD56+Kappa": ["IgK/CD56 PE", "CD56+IgK", "K/CD56", "CD56/K PE"],
    "BCL2": ["Bcl-2 PE", "BCL2-FITC"],
    "": [
        "",
        " ",
        "nix-APCA700",
        "530/30",
        "530 FITC",
        "FITC-A",
        "PerCP-Cy5-5-A",
        "FL1 INT LOG",
        "Alexa Fluor™ 405-A",
        "-",
    ],
}


@pytest.mark.parametrize(("marker", "labels"), SPELLINGS.items())
def test_spelling_and_dye_do_not_change_a_marker(marker, labels):
    assert {label: marker_of(label) for label in labels} == dict.fromkeys(labels, marker)


def used(*channels):
    meanings = interpret_channels(tuple(Signal(*channel) for channel in channels))
    pairs = zip(channels, meanings, strict=True)
    return {meaning.marker: channel[0] for channel, meaning in pairs if meaning.role != "unused"}


@given(
    st.permutations(
        [
            *[(name, "") for name in ("FSC-H", "FSC-A", "FSC-W", "SS INT LIN", "Time", "APC-A")],
            *[("FITC-H", "CD5"), ("FITC-A", "CD5"), ("CD19-PE", "")],
        ]
    )
)
def test_one_signal_of_each_stained_detector_is_used_in_any_order(channels):
    assert used(*channels) == {
        "FSC": "FSC-A",
        "SSC": "SS INT LIN",
        "Time": "Time",
        "CD5": "FITC-A",
        "CD19": "CD19-PE",
    }


@pytest.mark.parametrize(
    "names",
    [
        ("Forward Scatter", "Side Scatter"),
        ("Forward Scatter (FSC-HLin)", "Side Scatter (SSC-HLin)"),
        ("FSC 488/10-A", "SSC 488/10-A", "FSC 405/10-A"),
        ("FSC-A", "BSC-A"),
        ("FSC-A", "SSC-A", "SSC-B-A", "VSSC-A"),
        ("FSC-A", "SSC (Violet)-A"),
        ("FSC-A", "SSC (Imaging)-A", "SSC (Violet)-A", "Size (FSC)", "LightLoss (Imaging)-A"),
        ("488-FSC1-Area", "488-SSC-Area", "488-FSC1-Height", "405-SSC-Area", "488-SSC-Width"),
        ("FSC-A", "BSSC-A", "BSSC-H", "VSSC1-A", "UVSSC-A"),
        ("FSC51-A", "SSC52-A", "FSC51-H", "SSC52-W"),
    ],
)
def test_the_usual_scatter_is_found_under_each_makers_name(names):
    found = used(*((name, name) for name in reversed(names)), ("PE-A", "CD19"))
    assert found == {"FSC": names[0], "SSC": names[1], "CD19": "PE-A"}


def test_the_cells_volume_is_no_stain():
    channels = ("FL1", "FL1-Lin"), ("FL2", "FL2-Lin"), ("EV", "EV")
    assert used(*channels) == {"FL1": "FL1", "FL2": "FL2"}


def test_a_tube_without_labels_is_known_by_its_detectors():
    assert used(("FL1-A", ""), ("FL1-H", "", True), ("PE-A", "")) == {"FL1": "FL1-H", "PE": "PE-A"}


def test_a_marker_on_two_detectors_matches_neither():
    assert set(used(("FL1-A", "CD8 FITC"), ("FL2-A", "CD8 PE"))) == {"CD8 (FL1-A)", "CD8 (FL2-A)"}


def test_a_compensated_channel_is_preferred_to_its_raw_twin():
    assert used(("PE-A", "CD5"), ("Comp-PE-A", "CD5")) == {"CD5": "Comp-PE-A"}
