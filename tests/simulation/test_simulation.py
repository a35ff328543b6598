from collections import Counter

import numpy as np
import pytest

from hemastream.errors import InputError
from hemastream.flow.linear import linear_events
from hemastream.flow.manifest import find_cases, read_manifest
from hemastream.flow.simulation import (
    DIAGNOSES,
    SPOILS,
    simulate_case,
    simulate_cohort,
    write_cohort,
)
from hemastream.flow.simulation.lymphomas import patient_cells
from tests.support.command import hemastream


def by_marker(tube):
    markers = (channel.marker for channel in tube.description.channels)
    return dict(zip(markers, linear_events(tube).T, strict=True))


def test_a_seed_fixes_a_case():
    one, same, other = (simulate_case("MCL", seed, events=500)[0].events for seed in (1, 1, 2))
    assert np.array_equal(one, same)
    assert not np.array_equal(one, other)


def test_a_cohort_has_every_diagnosis_and_its_own_patients():
    cohort = simulate_cohort(100, seed=1)
    counts = Counter(case.diagnosis for case in cohort)
    assert set(counts) == set(DIAGNOSES)
    assert counts["normal"] == 35
    assert not {case.case_id for case in cohort} & {c.case_id for c in simulate_cohort(100, seed=2)}


def test_clones_run_from_tiny_to_overwhelming():
    rng = np.random.default_rng(0)
    sizes = [patient_cells(name, rng)[-1].share for name in DIAGNOSES[1:] for _ in range(80)]
    assert (min(sizes), max(sizes)) == (0.002, 0.85)


def test_t_cells_spill_into_the_next_detector_until_compensated():
    tube = simulate_case("normal", 1, events=5000)[2]
    compensated = by_marker(tube)
    t_cells = compensated["CD3"] > 8000
    assert np.median(tube.events[t_cells, 5]) > 4000
    assert abs(np.median(compensated["FL4-A"][t_cells])) < 700


def test_shifted_gains_move_the_same_patients_signals():
    usual, shifted = (simulate_case("FL", 1, events=2000, gain_shift=s)[0] for s in (0, 0.5))
    ratio = np.median(by_marker(shifted)["CD45"]) / np.median(by_marker(usual)["CD45"])
    assert ratio == pytest.approx(1.5**-0.5, rel=0.03)


@pytest.mark.parametrize("spoil", SPOILS)
def test_a_spoiled_case_differs_from_its_clean_self_but_keeps_its_labels(spoil):
    clean, spoiled = (simulate_case("CLL", 4, events=5000, spoil=s) for s in (None, spoil))

    def profile(tubes):
        signals = np.hstack([linear_events(tube)[:, :-1] for tube in tubes])
        return np.arcsinh(np.quantile(signals, [0.05, 0.5, 0.95], axis=0) / 500)

    assert np.abs(profile(clean) - profile(spoiled)).max() > 0.25
    assert [t.description.channels for t in clean] == [t.description.channels for t in spoiled]


def test_an_unknown_diagnosis_or_spoiling_is_refused():
    with pytest.raises(InputError, match="choose from normal"):
        simulate_case("AML", 1)
    with pytest.raises(InputError, match="choose from missing_antibody"):
        simulate_case("CLL", 1, spoil="rain")


def test_a_laboratorys_own_manifest_is_not_overwritten(tmp_path):
    (tmp_path / "manifest.csv").write_text("case_id,file\n27-004512,a.lmd\n")
    with pytest.raises(InputError, match="another folder"):
        write_cohort(simulate_cohort(1, events=100), tmp_path)


def test_the_command_writes_files_that_say_they_are_simulated(tmp_path):
    hemastream("flow", "simulate", "--out", tmp_path, "--cases", 4, "--events", 300)
    listed = read_manifest(tmp_path / "manifest.csv")
    assert [(c.case_id, c.files) for c in find_cases([tmp_path])] == [
        (c.case_id, c.files) for c in listed
    ]
    assert [tube.description.simulated for case in listed for tube in case.read()] == [True] * 12
