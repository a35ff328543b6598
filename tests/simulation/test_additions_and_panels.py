import numpy as np
import pytest

from hemastream.errors import InputError
from hemastream.flow.manifest import read_manifest
from hemastream.flow.simulation import (
    FAMILIES,
    PANELS,
    simulate_case,
    simulate_cohort,
    truth_of,
    write_cohort,
)
from tests.simulation.test_simulation import by_marker
from tests.support.command import hemastream


def t_tube(seed, add):
    return by_marker(simulate_case("normal", seed, events=5000, panel="ten-colour", add=add)[1])


def test_a_seed_gives_the_default_panels_case_that_the_documented_figures_rest_on():
    tubes = simulate_cohort(3, seed=1, events=200)[2].read()
    assert [tube.events[-1, 8] for tube in tubes] == pytest.approx(
        [378.1, 1052.25, 239.95], rel=1e-4
    )


@pytest.mark.parametrize("panel", PANELS)
def test_a_panels_files_read_back_as_they_were_simulated(panel, tmp_path):
    (case,) = simulate_cohort(1, events=100, panel=panel, add=["dead_cells", "blasts"])
    (listed,) = read_manifest(write_cohort([case], tmp_path))
    for simulated, read in zip(case.read(), listed.read(), strict=True):
        assert read.description.channels == simulated.description.channels
        assert read.description.compensation == simulated.description.compensation
        assert np.array_equal(read.events, simulated.events)


@pytest.mark.parametrize("name", [name for family in FAMILIES.values() for name in family])
def test_an_addition_takes_its_share_and_leaves_the_patient_the_same(name):
    before, after = truth_of("CLL", 3), truth_of("CLL", 3, add={name: 0.2})
    assert after.added == pytest.approx({name: 0.2})
    assert after.b_clone == pytest.approx(0.8 * before.b_clone)
    assert sum(after.populations.values()) == pytest.approx(1)
    assert after.blasts == pytest.approx(0.2 * (name in FAMILIES["blasts"]))
    assert after.t_clone == pytest.approx(0.2 * (name in FAMILIES["t_clone"]))


def test_blasts_are_five_to_twelve_percent_unless_told_otherwise():
    truths = [truth_of("normal", seed, add=["blasts"]) for seed in range(40)]
    assert all(0.05 <= truth.blasts <= 0.12 for truth in truths)
    assert {name for truth in truths for name in truth.added} == set(FAMILIES["blasts"])


@pytest.mark.parametrize("seed", range(3))
def test_a_t_clone_shows_in_the_events_at_its_true_share(seed):
    add = ["cd4_clone_cd5_lost"]
    cells = t_tube(seed, add)
    clone = (cells["CD3"] > 4000) & (cells["CD4"] > 4000) & (cells["CD5"] < 1500)
    truth = truth_of("normal", seed, panel="ten-colour", add=add)
    assert clone.mean() == pytest.approx(truth.t_clone, rel=0.2)


def test_dead_cells_take_up_the_viability_dye_and_antibodies_that_they_have_no_antigen_for():
    cells = t_tube(1, ["dead_cells=0.2"])
    dead = cells["VIABILITY"] > 4000
    assert dead.mean() == pytest.approx(0.2, abs=0.03)
    assert np.median(cells["CD34"][dead]) > 2 * np.median(cells["CD34"][~dead])


def test_doublets_have_too_little_height_for_their_area():
    cells = t_tube(1, [])
    ratio = cells["FS-H"] / cells["FSC"]
    assert 0.005 < np.mean(ratio < 0.8 * np.median(ratio)) < 0.06


def test_two_antibodies_in_a_channel_both_show():
    cells = by_marker(simulate_case("normal", 1, events=5000, panel="lst")[0])
    bright, t_cells = cells["CD4+CD20"] > 4000, cells["CD3"] > 4000
    b_cells = (cells["CD19+TCRgd"] > 3000) & ~t_cells
    assert bright[b_cells].mean() > 0.8
    assert 0.3 < bright[t_cells].mean() < 0.9


def test_a_display_scale_holds_whole_numbers_below_4096():
    (tube,) = simulate_case("HCL", 1, events=1000, panel="lst-display")
    assert np.array_equal(tube.events, tube.events.round().clip(0, 4095))


def test_only_the_stray_tube_holds_another_persons_cells():
    strays = 0
    for case in simulate_cohort(10, events=2000, mix={"CLL": 1}, add=["stray_tube"]):
        truth = case.truth()
        for name, tube in zip(case.tube_names, case.read(), strict=True):
            differs = abs(np.mean(by_marker(tube)["CD19"] > 1200) - truth.lineages["B"]) > 0.15
            assert not differs or name == truth.stray_tube
            strays += differs
    assert strays >= 5


def test_an_archive_can_have_wrong_labels_and_normal_cases_of_one_tube():
    clean = simulate_cohort(100, events=100)
    archive = simulate_cohort(100, events=100, wrong_labels=0.04, screening_only=0.8)
    assert [case.truth().diagnosis for case in archive] == [case.diagnosis for case in clean]
    assert sum(case.diagnosis != case.truth().diagnosis for case in archive) == 4
    screened = [case for case in archive if case.tube_names == ("1",)]
    assert [case.truth().diagnosis for case in screened] == ["normal"] * 28
    assert len(screened[0].read()) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"panel": "mine"}, "choose from flowxai"),
        ({"add": ["rain"]}, "choose from blasts"),
        ({"add": ["blasts=many"]}, "as in blasts=0.2"),
        ({"add": ["blasts=20"]}, "at most 0.95"),
        ({"add": ["blasts=0.6", "t_lgl=0.6"]}, "at most 0.95"),
        ({"add": ["stray_tube"], "panel": "lst"}, "more than one tube"),
        ({"spoil": "wrong_stain", "panel": "lst"}, "more than one tube"),
    ],
)
def test_what_cannot_be_simulated_is_refused_with_the_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        simulate_case("normal", 1, events=100, **options)


def test_the_command_takes_panels_additions_and_an_archives_flaws(tmp_path):
    hemastream(
        "flow", "simulate", "--out", tmp_path, "--cases", 6, "--events", 100,
        "--panel", "ten-colour", "--add", "blasts=0.2", "--wrong-labels", 0.5,
        "--screening-only", 1,
    )  # fmt: skip
    expected = simulate_cohort(
        6, events=100, panel="ten-colour", add={"blasts": 0.2}, wrong_labels=0.5, screening_only=1
    )
    for listed, case in zip(read_manifest(tmp_path / "manifest.csv"), expected, strict=True):
        assert (listed.diagnosis, listed.tube_names) == (case.diagnosis, case.tube_names)
        assert np.array_equal(listed.read()[0].events, case.read()[0].events)
