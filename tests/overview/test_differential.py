"""The differential diagnosis of textbook phenotypes, and the findings in outside cohorts."""

import csv

import pytest

from hemastream.flow.fcs import read_tube
from hemastream.flow.overview import screen_case
from hemastream.flow.overview.differential import differential
from hemastream.flow.preparation.levels import prepare_case
from hemastream.flow.preparation.panel import learn_panel
from hemastream.flow.report.staining import b_cells
from hemastream_schemas.overview import AbnormalPopulation, Expression

WORDS = {"-": "negative", "d": "dim", "+": "positive", "!": "bright"}


def candidates(phenotype, aberrant=()):
    expressions = [
        Expression(marker=each[:-1], tube="1", intensity=WORDS[each[-1]], positive=1)
        for each in phenotype.split()
    ]
    clone = AbnormalPopulation(
        kind="light_chain_restriction",
        share=0.1,
        tube="1",
        restriction="kappa",
        phenotype=expressions,
        aberrant=aberrant,
    )
    return differential(clone)


@pytest.mark.parametrize(
    ("phenotype", "label"),
    [
        ("CD5+ CD23+ CD20d CD200! Kappad", "CLL-like"),
        ("CD5+ CD23- CD20+ CD200- Kappa+", "MCL"),
        ("CD5- CD10+ CD19d CD20+", "FL"),
        ("CD5- CD10- CD11c+ CD25- CD103-", "MZL"),
        ("CD5- CD10- CD22d CD25+ IgM!", "LPL"),
        ("CD11c! CD25+ CD103+", "HCL"),
    ],
)
def test_a_textbook_phenotype_leads_but_never_stands_alone(phenotype, label):
    first, *others = candidates(phenotype)
    assert first.label == label
    assert first.supported_by
    assert others


def test_reasons_come_from_the_panel_and_the_next_test_from_what_it_lacks():
    cll, mantle, *_ = candidates("CD5+ CD23+ CD19+")
    assert cll.supported_by == ("CD5 positive", "CD23 positive")
    assert (mantle.label, mantle.spoken_against_by) == ("MCL", ("CD23 positive",))
    assert mantle.next_test.startswith("Stain for CD200. Confirm by FISH for t(11;14)")


def b_findings(folder):
    """Each case's diagnosis, and the likeliest one for its B-cell clone if it has one."""
    with (folder / "labels.csv").open() as file:
        cases = {}
        for row in csv.DictReader(file):
            tubes = cases.setdefault((row["case_id"], row["diagnosis"]), {})
            tubes[row["tube"]] = read_tube(folder / row["file"])
    return [(dx, screen_case(tubes).overview.likeliest) for (_, dx), tubes in cases.items()]


def test_optimalflow_lymphomas_are_found_and_its_normal_cases_are_not(outside_data):
    found = [dx for dx, label in b_findings(outside_data / "cohorts/optimalflow") if label]
    assert found.count("normal") <= 2
    assert len(found) - found.count("normal") >= 5


def test_a_measured_cll_is_found_without_light_chains(outside_data):
    assert b_findings(outside_data / "cohorts/ucsd-cll") == [("CLL", "CLL-like"), ("not_CLL", None)]


def test_measured_marrows_hold_no_b_cell_clone(outside_data):
    assert not any(label for _, label in b_findings(outside_data / "cohorts/rpccc-aml"))


def test_a_clone_with_more_background_than_nk_cells_is_still_cd3_negative(outside_data):
    tube = read_tube(outside_data / "cohorts/optimalflow/fcs/Cytometry22.fcs")
    prepared = prepare_case(learn_panel([[("1", tube)]], "stored"), [tube])
    assert b_cells("1", prepared.tubes["1"]).expression("CD3").intensity == "negative"
    phenotype = screen_case({"1": tube}).overview.findings[0].phenotype
    assert {each.marker: each.intensity for each in phenotype}["CD3"] == "negative"
