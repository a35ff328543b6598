import numpy as np
import pytest

from hemastream.flow.quality.limits import upper_limit
from hemastream.flow.quality.tiles import marker_pairs, tile_shares
from hemastream.flow.simulation import SPOILS, simulate_cohort
from hemastream.flow.training import train
from tests.committee.cohorts import (
    EVENTS,
    clear_case,
    column,
    described,
    model,
    unseen,
    with_events,
)


@pytest.fixture
def tube():
    first = clear_case("normal")[0]
    return with_events(first, first.events.copy())


def findings(tube, with_model=None):
    with_model = with_model or model()
    (checked,) = with_model.check(with_model.prepare([tube])).tubes
    return {finding.check: finding.markers for finding in checked.findings}


@pytest.mark.parametrize(("markers", "per_side"), [(2, 3), (4, 3), (5, 12), (64, 3)])
def test_tiles_are_weighted_histograms_of_each_pair(markers, per_side):
    rng = np.random.default_rng(0)
    levels, weights = rng.integers(256, size=(500, markers), dtype=np.uint8), rng.random(500)
    for shares, pair in zip(
        tile_shares(levels, weights, per_side), marker_pairs(markers), strict=True
    ):
        expected, *_ = np.histogram2d(*levels.T[pair], per_side, [(0, 256)] * 2, weights=weights)
        assert shares == pytest.approx(expected, rel=1e-4)


def test_limits_ignore_a_few_bad_files_and_widen_with_few_cases():
    values = np.random.default_rng(0).normal(size=2000)
    assert upper_limit(values, 0.01) == pytest.approx(2.33, abs=0.2)
    assert upper_limit(np.append(values, [1000] * 40), 0.01) < 3
    assert upper_limit(np.quantile(values, np.arange(0.5, 12) / 12), 0.01) > 3


def test_clean_cases_are_seldom_atypical_however_ill():
    for normal, most in ((True, 0.04), (False, 0.08)):
        clean = [summary for truth, summary in unseen() if (truth == "NC") == normal]
        assert np.mean([model().check(summary).atypical for summary in clean]) <= most


@pytest.mark.parametrize("spoil", SPOILS)
def test_spoiled_cases_are_atypical(spoil):
    cases = simulate_cohort(20, 60, events=EVENTS, spoil=spoil)
    assert sum(model().check(model().prepare(case.read())).atypical for case in cases) >= 18


@pytest.mark.parametrize(("gain", "check"), [(4, "bright"), (0.2, "dim")])
def test_a_wrong_gain_names_its_channel(tube, gain, check):
    tube.events[:, column(tube, "CD5")] *= gain
    found = findings(tube)
    assert "CD5" in found[check]
    assert "CD5" in found.get("strangeness", ["CD5"])


def test_too_few_events_are_a_finding(tube):
    assert "events" in findings(with_events(tube, tube.events[:1000]))


def test_a_pause_in_the_flow_is_a_finding(tube):
    tube.events[4000:, column(tube, "Time")] += tube.events[-1, column(tube, "Time")] / 4
    assert list(findings(tube)) == ["flow"]


def test_a_coarse_or_wrapping_clock_is_no_finding(tube):
    times = tube.events[:, column(tube, "Time")].copy()
    for clock in (times // (times[-1] / 7), times % (times[-1] / 3.3), times * 0):
        tube.events[:, column(tube, "Time")] = clock
        assert not findings(tube)


def test_a_signal_that_fades_during_the_run_is_named(tube):
    tube.events[:, column(tube, "CD45")] *= np.linspace(1.2, 0.6, EVENTS)
    assert "CD45" in findings(tube)["drift"]


def test_saturation_is_named(tube):
    tube.events[::8, column(tube, "FSC")] = 2**20 - 1
    assert findings(tube)["saturation"] == ("FSC",)


@pytest.mark.parametrize("compensation", ["absent", "unusable"])
def test_lost_compensation_is_a_finding(tube, compensation):
    assert "compensation" in findings(described(tube, compensation=compensation, spillover=None))


def test_a_laboratory_whose_files_never_have_a_matrix_gets_a_note_instead():
    mix = {"normal": 1, "CLL": 1}
    *cases, new = simulate_cohort(21, 61, events=2000, spoil="no_compensation", mix=mix)
    own = train(cases)
    first = new.read()[0]
    assert "compensation" not in findings(first, own)
    assert "no spillover matrix" in own.check(own.prepare([first])).tubes[0].notes[0]
    assert "compensation" in findings(described(first, compensation="unusable"), own)
