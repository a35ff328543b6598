from dataclasses import replace

import numpy as np
import pytest

from hemastream.flow.fcs import read_tube
from hemastream.flow.overview import blasts, t_cells
from hemastream.flow.overview.gating import gate_tube
from hemastream.flow.simulation import FAMILIES, simulate_case


def gated(add=(), panel="ten-colour", events=5000):
    tubes = simulate_case("normal", 3, events=events, panel=panel, add=add)
    return [gate_tube(str(number), tube) for number, tube in enumerate(tubes, 1)]


def found(tubes):
    return [each.population for search in (t_cells, blasts) for each in search.find(tubes).findings]


def intensities(population):
    return {each.marker: each.intensity for each in population.phenotype}


def restained(tube, marker, cells, level):
    values = tube.values[marker].copy()
    values[cells] = np.random.default_rng(0).normal(level, 0.15, np.count_nonzero(cells))
    return replace(tube, values={**tube.values, marker: values})


@pytest.mark.parametrize("subset", ["CD4", "CD8"])
@pytest.mark.parametrize("antigen", ["CD3", "CD5", "CD7"])
@pytest.mark.parametrize("change", ["lost", "dim"])
def test_a_t_clone_is_found_with_its_share_and_the_antigen_it_changed(subset, antigen, change):
    [clone] = found(gated({f"{subset}_clone_{antigen}_{change}".lower(): 0.2}))
    assert (clone.kind, clone.aberrant) == ("aberrant_t", (antigen,))
    assert clone.share == pytest.approx(0.2, abs=0.05)
    assert intensities(clone)[antigen] == ("negative" if change == "lost" else "dim")
    assert intensities(clone)[subset] == "positive"
    assert "TRBC1" in clone.next_test


def test_t_cells_with_both_cd4_and_cd8_are_found():
    tube = gated()[1]
    helpers = tube.masks["T"] & tube.positive("CD4")
    cd8 = np.median(tube.values["CD8"][tube.masks["T"] & tube.positive("CD8")])
    [clone] = found([restained(tube, "CD8", helpers & (np.arange(len(tube)) % 3 > 0), cd8)])
    assert clone.aberrant == ("CD4", "CD8")


def test_a_loss_of_cd5_is_found_when_cd3_is_in_another_tube():
    [clone] = found(gated({"cd8_clone_cd5_lost": 0.15}, "flowxai"))
    assert clone.aberrant == ("CD5",)
    assert clone.share == pytest.approx(0.15, abs=0.04)


def test_a_large_clone_shows_in_the_ratio_when_the_panel_lacks_its_antigen():
    [clone] = found(gated({"cd4_clone_cd7_lost": 0.5}, "flowxai"))
    assert clone.aberrant == ("CD4:CD8",)
    assert "CD7" in clone.next_test


@pytest.mark.parametrize("panel", ["flowxai", "ten-colour", "lst"])
@pytest.mark.parametrize("kind", FAMILIES["blasts"])
@pytest.mark.parametrize("share", [0.07, 0.85])
def test_blasts_are_found_whether_few_or_most_of_the_cells(panel, kind, share):
    [excess] = found(gated({kind: share}, panel))
    assert excess.kind == "excess_blasts"
    assert excess.share == pytest.approx(share, rel=0.35)


def test_granular_cells_with_cd117_and_no_cd34_prompt_a_test_for_apl():
    tube = gated()[1]
    values, backgrounds = dict(tube.values), dict(tube.backgrounds)
    values["CD117"], backgrounds["CD117"] = values["CD34"], backgrounds["CD34"]
    tube = replace(tube, values=values, backgrounds=backgrounds)
    [excess] = found([restained(tube, "CD117", tube.masks["granulocytes"], 2.2)])
    assert "PML::RARA" in excess.next_test


@pytest.mark.parametrize("panel", ["flowxai", "ten-colour", "lst"])
@pytest.mark.parametrize("harmless", [*FAMILIES["reactive"], "dead_cells"])
def test_harmless_look_alikes_are_not_findings(panel, harmless):
    assert found(gated([harmless], panel)) == []


def test_a_panel_without_cd3_states_no_limit_for_t_cells():
    assert t_cells.find(gated()[:1]).detection_limits == {}
    assert 0 < t_cells.find(gated()).detection_limits["aberrant_t"] < 0.15


def test_few_events_raise_the_detection_limit():
    few, many = (blasts.find(gated(events=n)).detection_limits for n in (300, 5000))
    assert few["excess_blasts"] > 2 * many["excess_blasts"]


@pytest.mark.parametrize(
    "case", ["DONOR_10", "DONOR_24", "PATIENT_1", "PATIENT_7", "PATIENT_14", "PATIENT_26"]
)
def test_measured_aml_is_found_and_donors_are_clear(outside_data, case):
    folder = outside_data / "cohorts/rpccc-aml/fcs"
    tubes = [gate_tube(name, read_tube(folder / f"{case}_{name}.fcs")) for name in ("M1", "M2")]
    kinds = [each.kind for each in found(tubes)]
    assert kinds == (["excess_blasts"] if case.startswith("PATIENT") else [])


def test_the_search_for_blasts_says_what_could_hide_from_it():
    marrow = blasts.find(gated(["haematogones=0.12"], "flowxai"))
    assert not marrow.findings
    assert 0.06 < marrow.haematogones < 0.14  # The oldest have left the blast gate.
    assert marrow.granular_unseen
    assert blasts.find(gated(panel="flowxai")).haematogones is None
