import numpy as np
import pytest

from hemastream.flow.overview import screen_case
from hemastream.flow.overview.backgrounds import find_backgrounds
from hemastream.flow.overview.gating import gate_tube
from hemastream.flow.simulation import simulate_case
from hemastream.flow.tube import Tube
from hemastream_schemas.tubes import Channel

LYMPHOCYTE = {"FSC": 70e3, "SSC": 18e3, "CD45": 30e3}
CELLS = {
    "granulocytes": {"FSC": 130e3, "SSC": 130e3, "CD45": 5e3},
    "monocytes": {"FSC": 120e3, "SSC": 50e3, "CD45": 18e3, "CD4": 2e3},
    "helper": LYMPHOCYTE | {"CD3": 2e4, "CD4": 2e4},
    "cytotoxic": LYMPHOCYTE | {"CD3": 2e4, "CD8": 2e4},
    "gamma-delta": LYMPHOCYTE | {"CD3": 2e4, "TCRgd": 1e4},
    "B": LYMPHOCYTE | {"CD19": 1e4, "CD20": 2e4, "Kappa": 1e4},
    "NK": LYMPHOCYTE | {"CD56": 6e3},
    "blasts": {"FSC": 90e3, "SSC": 24e3, "CD45": 4e3},
    "debris": {"FSC": 15e3, "SSC": 9e3},
    "dead": LYMPHOCYTE | {"7AAD": 3e4},
    "doublets": LYMPHOCYTE | {"FSC": 140e3, "SSC": 36e3},
}
BLOOD = {
    "granulocytes": 56,
    "monocytes": 8,
    "helper": 14,
    "cytotoxic": 7,
    "gamma-delta": 3,
    "B": 7,
    "NK": 5,
}
PLAIN = ["FSC", "SSC", "CD45", "CD3", "CD4", "CD8", "CD19", "CD56"]
LST = ["FSC", "SSC", "CD45", "CD3", "CD4+CD20", "CD8+Lambda", "CD19+TCRgd", "CD56+Kappa"]
SHARES = {
    "granulocytes": 0.56,
    "monocytes": 0.08,
    "lymphocytes": 0.36,
    "T": 0.24,
    "B": 0.07,
    "NK": 0.05,
    "blasts": 0,
}
DESCRIPTION = simulate_case("normal", 0, events=100)[0].description


def tube_of(mix, markers=PLAIN, events=5000, seed=0, display=False):
    rng = np.random.default_rng(seed)
    kinds = rng.choice(list(mix), events, p=np.array(list(mix.values())) / sum(mix.values()))
    channels, columns = [], {}
    for marker in markers:
        medians = np.array([sum(CELLS[k].get(m, 0) for m in marker.split("+")) for k in kinds])
        role = "scatter" if marker in ("FSC", "SSC") else "fluorescence"
        values = medians * rng.lognormal(0, 0.1 if role == "scatter" else 0.25, events)
        if marker == "FSC-H":
            role, values = "unused", columns["FSC"] / np.where(kinds == "doublets", 1.9, 1)
        elif role == "fluorescence":
            values += rng.normal(30, 60, events)
            if display:
                values = np.clip(400 * np.arcsinh(values / 150) + 700, 0, 4095)
        columns[marker] = values
        channels.append(Channel(name=marker, label="", marker=marker, role=role, range=2**18))
    changes = {"channels": tuple(channels), "compensation": "absent", "spillover": None}
    return Tube(DESCRIPTION.model_copy(update=changes), np.float32(list(columns.values())).T)


@pytest.mark.parametrize("markers", [PLAIN, LST])
@pytest.mark.parametrize("display", [False, True])
def test_lineages_are_right_on_either_scale_and_with_shared_channels(markers, display):
    overview = screen_case({"1": tube_of(BLOOD, markers, display=display)}).overview
    assert overview.tubes[0].as_stored == display
    assert overview.lineages == pytest.approx(SHARES, abs=0.02)
    assert overview.cd4_to_cd8 == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("lineage", ["B", "blasts"])
def test_a_clone_of_most_cells_does_not_move_the_gates(lineage):
    shares = gate_tube("1", tube_of(BLOOD | {lineage: 550})).summary.lineages
    assert shares[lineage] == pytest.approx(0.85, abs=0.025)
    assert shares["T"] == pytest.approx(0.037, abs=0.01)


def test_debris_doublets_and_dead_cells_are_counted_and_left_out():
    mix = BLOOD | {"debris": 10, "doublets": 5, "dead": 10}
    summary = gate_tube("1", tube_of(mix, [*PLAIN, "FSC-H", "7AAD"])).summary
    assert (summary.debris, summary.doublets, summary.dead) == pytest.approx(
        (0.08, 0.04, 0.08), abs=0.015
    )
    assert summary.lineages == pytest.approx(SHARES, abs=0.02)


@pytest.mark.parametrize(
    ("markers", "shown"),
    [
        (["FSC", "SSC", "CD3", "CD19"], {"T", "B"}),
        (["CD45", "CD3"], {"T"}),
        (
            ["FSC", "SSC", "CD45", "CD19+TCRgd"],
            {"granulocytes", "monocytes", "lymphocytes", "blasts"},
        ),
        (["FSC", "SSC"], set()),
    ],
)
def test_a_tube_names_only_the_lineages_that_it_can_show(markers, shown):
    lineages = screen_case({"1": tube_of(BLOOD, markers)}).overview.lineages
    assert lineages == pytest.approx({name: SHARES[name] for name in shown}, abs=0.02)


@pytest.mark.parametrize(("events", "value"), [(0, 1), (10, 1), (500, np.nan), (500, 5)])
def test_too_few_usable_events_give_no_lineages(events, value):
    tube = Tube(tube_of(BLOOD, events=5).description, np.full((events, 8), value, np.float32))
    overview = screen_case({"1": tube}).overview
    assert not overview.lineages
    assert not overview.detection_limits


@pytest.mark.parametrize("events", [300, 5000])
def test_tubes_of_one_sample_agree(events):
    for seed in range(5):
        tubes = {
            "1": tube_of(BLOOD, PLAIN, events, seed),
            "2": tube_of(BLOOD, LST, events, seed + 9),
        }
        assert not screen_case(tubes).overview.disagreements


def test_a_tube_from_another_person_disagrees():
    tubes = {"1": tube_of(BLOOD), "2": tube_of(BLOOD | {"B": 1}, seed=1)}
    assert "B" in [each.lineage for each in screen_case(tubes).overview.disagreements]


def disagreements(one, two):
    tubes = {
        "1": tube_of(BLOOD | one[0], ["FSC", "SSC", "CD45", *one[1]], 20_000),
        "2": tube_of(BLOOD | two[0], ["FSC", "SSC", "CD45", *two[1]], 20_000, seed=1),
    }
    return screen_case(tubes).overview.disagreements


def test_b_cells_must_fit_among_the_unnamed_lymphocytes_of_a_t_cell_tube():
    b_tube, t_tube = ({"B": 18, "helper": 3}, ["CD19"]), ["CD3", "CD56"]
    assert not disagreements(b_tube, (b_tube[0], t_tube))
    found = disagreements(b_tube, ({"B": 2, "helper": 19}, t_tube))
    assert {each.lineage: each.at_most_in for each in found} == {"B": ("2",), "T": ("1",)}


def test_a_marker_in_two_tubes_must_stain_as_many_lymphocytes_in_each():
    one = ({}, ["CD3", "CD4"])
    assert not disagreements(one, one)
    (found,) = disagreements(one, ({"helper": 5, "cytotoxic": 16}, one[1]))
    assert found.marker == "CD4"


@pytest.mark.parametrize(("stains", "kept"), [({}, 0), ({"CD19": 1e3}, 0.2)])
def test_red_cells_with_a_trace_of_cd45_are_no_leucocytes(monkeypatch, stains, kept):
    monkeypatch.setitem(CELLS, "small", LYMPHOCYTE | {"CD45": 1900} | stains)
    overview = screen_case({"1": tube_of(BLOOD | {"small": 25})}).overview
    assert overview.lineages["blasts"] == pytest.approx(kept, abs=0.04)


@pytest.mark.parametrize(("many", "blasts"), [(2, 0), (100, 0.5)])
def test_many_myeloid_cells_in_the_lymphocyte_gate_are_blasts(monkeypatch, many, blasts):
    monkeypatch.setitem(CELLS, "myeloid", LYMPHOCYTE | {"CD33": 2e4})
    overview = screen_case({"1": tube_of(BLOOD | {"myeloid": many}, [*PLAIN, "CD33"])}).overview
    assert overview.lineages["blasts"] == pytest.approx(blasts, abs=0.015)


def test_a_scale_that_cuts_through_the_unstained_cells_does_not_narrow_them():
    values = np.random.default_rng(0).normal(0, 0.6, 5000).clip(0).astype(np.float32)
    assert find_backgrounds({"CD20": values}, np.ones(5000, bool), "stored")["CD20"].spread > 0.35


@pytest.mark.parametrize("lost", [False, True])
def test_cd5_is_compared_with_a_t_cell_tube_that_has_no_b_cell_marker(monkeypatch, lost):
    for kind in ["cytotoxic", "gamma-delta"] + ([] if lost else ["helper"]):
        monkeypatch.setitem(CELLS, kind, CELLS[kind] | {"CD5": 2e4})
    tubes = {
        "1": tube_of(BLOOD, ["FSC", "SSC", "CD45", "CD19", "CD5"]),
        "2": tube_of(BLOOD, ["FSC", "SSC", "CD45", "CD3", "CD4", "CD8"], seed=1),
    }
    findings = screen_case(tubes).overview.findings
    assert [finding.aberrant for finding in findings] == ([("CD5",)] if lost else [])
