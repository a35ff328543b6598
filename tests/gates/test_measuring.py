from functools import cache

import pytest

from hemastream.errors import InputError
from hemastream.flow.gates import GateableTube
from hemastream.flow.overview import screen_case
from hemastream.flow.report import gate_wording
from hemastream.flow.simulation import simulate_case
from hemastream.flow.tube import Tube, stains_of
from tests.gates.drawing import box, gate

EVENTS = 40_000
ANYWHERE = box("CD45", "SSC")


@cache
def tube_with(marker, diagnosis, seed=100):
    tubes = simulate_case(diagnosis, seed, events=EVENTS)
    source = next(tube for tube in tubes if marker in stains_of(tube.description))
    return GateableTube("1", source), source


def intensities(described):
    return {each.marker: each.intensity for each in described.phenotype}


@pytest.mark.parametrize(("diagnosis", "seed"), [("CLL", 100), ("CLL", 102), ("MCL", 102)])
def test_a_gate_on_a_large_clone_reads_as_the_overview_does(diagnosis, seed):
    whole, source = tube_with("Kappa", diagnosis, seed)
    (finding,) = screen_case({"1": source}).overview.findings
    drawn = whole.measure(gate(ANYWHERE, within="B"))
    assert drawn.share == pytest.approx(finding.share, abs=0.04)
    assert drawn.light_chains.restriction == finding.restriction
    assert intensities(drawn) == intensities(finding)


def test_every_event_is_counted_and_none_is_lost_beyond_the_axes():
    whole, _ = tube_with("Kappa", "normal")
    frame = box("CD45", "SSC", *whole.spans["CD45"], *whole.spans["SSC"])
    drawn = whole.measure(gate(frame))
    assert drawn.events == drawn.leucocytes > 0.7 * EVENTS
    assert sum(drawn.lineages.values()) == pytest.approx(1)


def test_a_second_polygon_narrows_the_first():
    whole, _ = tube_with("Kappa", "normal")
    first, second = box("CD45", "SSC", top=2), box("CD19", "FSC", left=1)
    one, other, both = (
        whole.cells_in(gate(*each)) for each in ([first], [second], [first, second])
    )
    assert (both == one & other).all()
    assert 0 < both.sum() < min(one.sum(), other.sum())


def test_normal_b_cells_are_polytypic_and_a_gate_on_one_chain_claims_no_clone():
    whole, _ = tube_with("Kappa", "normal")
    assert "polytypic" in gate_wording.sentence(whole.measure(gate(ANYWHERE, within="B")))
    kappa = whole.measure(gate(box("Kappa", "Lambda", left=1, top=0.8), within="B"))
    assert kappa.light_chains.kappa_share > 0.9
    assert "does not show clonality" in gate_wording.sentence(kappa)
    assert "restricted" not in gate_wording.sentence(kappa)


def test_b_cells_that_hide_a_clone_are_not_called_polytypic():
    drawn = tube_with("Kappa", "FL")[0].measure(gate(ANYWHERE, within="B"))
    assert drawn.light_chains.restriction == "polytypic"
    assert "polytypic" not in gate_wording.sentence(drawn)
    assert "restricted subset" in gate_wording.sentence(drawn)
    assert "Lambda" not in intensities(drawn)


def test_t_cells_are_read_as_t_cells():
    whole, _ = tube_with("CD3", "normal")
    drawn = whole.measure(gate(ANYWHERE, within="T"))
    assert (intensities(drawn)["CD3"], drawn.light_chains) == ("positive", None)


def test_an_empty_gate_is_counted_and_not_described():
    whole, _ = tube_with("Kappa", "normal")
    drawn = whole.measure(gate(box("CD45", "SSC", top=2), box("CD19", "SSC", bottom=3)))
    assert (drawn.events, drawn.phenotype, drawn.light_chains) == (0, (), None)
    assert "too few to describe" in gate_wording.sentence(drawn)


@pytest.mark.parametrize(
    ("impossible", "reason"),
    [
        (gate(box("CD999", "SSC")), "Choose two of the channels"),
        (gate(box("SSC", "SSC")), "Choose two of the channels"),
        (gate(box("CD45", "SSC", left=1_000, right=10_000)), "off the CD45 axis"),
        (gate(ANYWHERE, within="NK"), "cannot show"),
    ],
)
def test_a_gate_that_cannot_be_measured_is_refused(impossible, reason):
    with pytest.raises(InputError, match=reason):
        tube_with("Kappa", "normal")[0].measure(impossible)


def test_a_tube_of_a_few_events_is_refused():
    _, source = tube_with("Kappa", "normal")
    with pytest.raises(InputError, match="too few cells"):
        GateableTube("1", Tube(source.description, source.events[:10]))
