import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemastream.errors import InputError
from hemastream.flow.linear import linear_events
from hemastream.flow.preparation.levels import prepare_case
from hemastream.flow.preparation.panel import learn_panel
from hemastream.flow.preparation.sampling import SAMPLE_SIZE, sample_events
from hemastream.flow.simulation import simulate_case
from tests.committee.cohorts import cohort, column, described, with_events


@pytest.fixture(scope="module")
def tubes():
    return simulate_case("CLL", 1, events=5000)


def test_levels_are_the_compensated_values_on_the_panels_scales(tubes):
    panel = cohort().panel
    prepared, linear = prepare_case(panel, tubes).tubes["1"], linear_events(tubes[0])
    for scale in panel.tube("1").scales:
        exact = scale.level(linear[:, column(tubes[0], scale.marker)]).clip(0, 255.9)
        assert np.abs(prepared[scale.marker] + 0.5 - exact).max() < 0.8


def test_stored_values_are_neither_compensated_nor_transformed(tubes):
    panel = learn_panel([[("1", tubes[0])]], "stored")
    levels = prepare_case(panel, tubes[:1]).tubes["1"]["CD10"]
    stored = tubes[0].events[:, column(tubes[0], "CD10")]
    assert np.corrcoef(levels, stored)[0, 1] > 0.99


def test_stains_that_are_on_a_display_scale_already_get_no_second_transform(tubes):
    shown = 400 + 80 * np.arcsinh(linear_events(tubes[0]) / 300)
    exported = described(with_events(tubes[0], shown), compensation="absent", spillover=None)
    for tube, transformed in ((tubes[0], True), (exported, False)):
        scales = learn_panel([[("1", tube)]]).tube("1").scales
        assert {bool(scale.cofactor) for scale in scales if not scale.scatter} == {transformed}


def test_the_order_of_tubes_and_channels_does_not_matter(tubes):
    tube = tubes[0]
    last = len(tube.description.channels) - 1
    spillover = tube.description.spillover
    mirrored = described(
        with_events(tube, np.ascontiguousarray(tube.events[:, ::-1])),
        channels=tube.description.channels[::-1],
        spillover=spillover.model_copy(
            update={"channels": tuple(last - c for c in spillover.channels)}
        ),
    )
    usual, other = (prepare_case(cohort().panel, t) for t in (tubes, [*tubes[:0:-1], mirrored]))
    assert list(other.tubes) == ["1", "2", "3"]
    assert np.abs(usual.tubes["1"].levels.astype(int) - other.tubes["1"].levels).max() <= 1


def test_a_file_that_lacks_a_marker_is_refused_by_its_name(tubes):
    channels = [
        channel.model_copy(update={"marker": "CD200"}) if channel.marker == "CD23" else channel
        for channel in tubes[0].description.channels
    ]
    with pytest.raises(InputError, match="lacks CD23 of tube 1"):
        prepare_case(cohort().panel, [described(tubes[0], channels=channels)])


def test_two_files_of_one_tube_are_refused(tubes):
    with pytest.raises(InputError, match="markers of tube 2"):
        prepare_case(cohort().panel, [*tubes, tubes[1]])


def test_tubes_that_cannot_be_told_apart_make_no_panel(tubes):
    with pytest.raises(InputError, match="Tubes a and b have the same markers"):
        learn_panel([[("a", tubes[0]), ("b", tubes[0])]])


def test_a_tube_that_few_cases_have_is_no_part_of_the_panel(tubes):
    cases = [[("1", tubes[0])]] * 2 + [[("1", tubes[0]), ("extra", tubes[1])]]
    assert learn_panel(cases).tube_names == ("1",)


@given(st.integers(0, 2**32), st.integers(2, 30))
def test_a_sample_keeps_shares_and_most_of_a_rare_population(seed, markers):
    rng = np.random.default_rng(seed)
    levels = rng.normal(45, 10, (markers, 30_000))
    levels[0, rng.choice(30_000, 9000, replace=False)] += 80
    levels[1, :60] = 220
    sample, weights = sample_events(levels.clip(0, 255).astype(np.uint8))
    assert len(sample) < 1.05 * SAMPLE_SIZE
    assert weights[sample[:, 0] > 85].sum() == pytest.approx(0.3, abs=0.01)
    assert weights[sample[:, 1] > 200].sum() == pytest.approx(0.002, rel=0.1)
    assert (sample[:, 1] > 200).sum() >= (50 if markers <= 10 else 10)
