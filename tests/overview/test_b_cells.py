"""Clones of B cells in tubes whose populations are written out here, in decades."""

import numpy as np
import pytest

from hemastream.flow.overview import b_cells
from hemastream.flow.overview.gated import Background, GatedTube
from hemastream_schemas.overview import TubeOverview

WITH_CHAINS = ("CD45", "CD19", "CD20", "CD5", "CD10", "CD38", "Kappa", "Lambda")
WITHOUT_CHAINS = ("CD45", "CD19", "CD20", "CD5", "CD10", "CD23", "CD79b", "CD200")
HAIRY = ("CD45", "CD19", "CD20", "CD11c", "CD25", "CD103")
SCATTER = ("SSC", "FSC")

T_CELL = {"CD45": 2.0, "CD5": 1.8}
B_CELL = {"CD45": 2.0, "CD19": 1.4, "CD20": 1.7, "CD79b": 1.4, "CD200": 1.1}
CLL = B_CELL | {"CD20": 0.9, "CD79b": 0.5, "CD5": 1.4, "CD23": 1.3, "CD200": 1.7}
MCL = B_CELL | {"CD5": 1.4, "CD38": 1.2, "CD200": 0}
FL = B_CELL | {"CD19": 1.0, "CD10": 1.3, "CD38": 1.1, "CD200": 0}
HCL = B_CELL | {"CD20": 2.2, "CD11c": 2.0, "CD25": 1.3, "CD103": 1.3, "SSC": 2.0}
HAEMATOGONE = {"CD45": 1.7, "CD19": 1.3, "CD20": 0.8, "CD10": 1.4, "CD38": 1.9}
PLASMA_CELL = {"CD45": 1.8, "CD19": 1.1, "CD38": 2.6, "SSC": 2.0}


def polytypic(count, cell=B_CELL, kappa=0.6):
    kappas = round(count * kappa)
    return [(kappas, cell | {"Kappa": 1.4}), (count - kappas, cell | {"Lambda": 1.4})]


def tube(markers, *populations, name="1", seed=0, others=T_CELL):
    """These B cells among T cells, 5,000 in all."""
    rng = np.random.default_rng(seed)
    b_count = sum(count for count, _ in populations)
    counts, cells = zip(*populations, (5000 - b_count, others), strict=True)

    def values(marker, usual, spread):
        levels = np.repeat([cell.get(marker, usual) for cell in cells], counts)
        return rng.normal(levels, np.where(levels, spread, 0.12)).astype(np.float32)

    is_b = np.arange(5000) < b_count
    summary = TubeOverview(
        tube=name, events=5000, debris=0, doublets=0, dead=0, leucocytes=5000, lineages={}
    )
    return GatedTube(
        summary=summary,
        rows=np.arange(5000),
        values={m: values(m, 0, 0.18) for m in markers} | {m: values(m, 1, 0.12) for m in SCATTER},
        backgrounds=dict.fromkeys(markers, Background(0, 0.12, 0.4)),
        masks={"B": is_b, "lymphocytes": np.ones(5000, bool)},
    )


def clones(*tubes):
    return [finding.population for finding in b_cells.find(tubes).findings]


@pytest.mark.parametrize("seed", range(5))
def test_a_small_clone_is_found_while_the_ratio_of_all_b_cells_is_normal(seed):
    search = b_cells.find(
        [tube(WITH_CHAINS, *polytypic(600), (50, FL | {"Lambda": 1.4}), seed=seed)]
    )
    [finding] = search.findings
    assert 1 < search.kappa_to_lambda < 1.5
    assert finding.population.restriction == "lambda"
    assert finding.population.share == pytest.approx(0.01, rel=0.2)
    assert finding.cells["1"][600:650].mean() > 0.8


def test_a_clone_that_looks_like_normal_b_cells_is_sized_by_its_excess():
    [clone] = clones(tube(WITH_CHAINS, *polytypic(300), (500, B_CELL | {"Kappa": 1.4})))
    assert (clone.restriction, clone.share) == ("kappa", pytest.approx(0.1, rel=0.15))


def test_mature_cells_without_a_light_chain_are_a_finding():
    [clone] = clones(tube(WITH_CHAINS, *polytypic(300), (200, CLL)))
    assert (clone.kind, clone.restriction) == ("light_chain_restriction", "absent")


def test_two_clones_are_found_though_their_chains_balance():
    found = clones(tube(WITH_CHAINS, (600, CLL | {"Kappa": 0.9}), (400, FL | {"Lambda": 1.4})))
    assert [clone.restriction for clone in found] == ["kappa", "lambda"]


@pytest.mark.parametrize("markers", [WITH_CHAINS, WITHOUT_CHAINS])
@pytest.mark.parametrize(
    "added",
    [
        [(400, HAEMATOGONE)],
        [(200, PLASMA_CELL)],
        polytypic(120, B_CELL | {"CD5": 0.8, "CD23": 0.8}),
        polytypic(2500),
        [(150, dict.fromkeys(WITH_CHAINS + WITHOUT_CHAINS, 0.8) | T_CELL | {"Kappa": 0.95})],
    ],
    ids=["haematogones", "plasma cells", "CD5 B cells", "polyclonal expansion", "dead T cells"],
)
def test_what_is_no_clone_is_no_finding(markers, added):
    assert clones(tube(markers, *polytypic(300), *added)) == []


def test_normal_b_cells_give_no_finding_at_any_usual_count_and_ratio():
    rng = np.random.default_rng(0)
    for seed in range(60):
        cells = polytypic(int(rng.integers(5, 1500)), kappa=rng.uniform(0.47, 0.7))
        assert clones(tube(WITH_CHAINS, *cells, seed=seed)) == []


def test_spillover_from_a_light_chain_makes_no_clone():
    kappas, lambdas = polytypic(1000)
    assert clones(tube(WITH_CHAINS, (600, kappas[1] | {"CD5": 0.45}), lambdas)) == []


@pytest.mark.parametrize(
    ("markers", "cell", "count", "label"),
    [
        (WITHOUT_CHAINS, CLL, 60, "CLL-like"),
        (WITHOUT_CHAINS, MCL, 900, "MCL"),
        (WITHOUT_CHAINS, FL, 900, "FL"),
        (HAIRY, HCL, 60, "HCL"),
    ],
)
def test_a_phenotype_is_enough_where_there_are_no_light_chains(markers, cell, count, label):
    search = b_cells.find([tube(markers, *polytypic(300), (count, cell))])
    assert [finding.population.kind for finding in search.findings] == ["aberrant_b"]
    assert search.differential[0].label == label
    assert search.detection_limits == {"aberrant_b": 20 / 5000}


def test_shrunken_cells_are_a_clone_unless_the_t_cells_are_dying_too():
    shrunken = {"FSC": 0.65, "SSC": 1.2}
    cells = [*polytypic(300), (60, CLL | shrunken)]
    assert len(clones(tube(WITHOUT_CHAINS, *cells))) == 1
    assert clones(tube(WITHOUT_CHAINS, *cells, others=T_CELL | shrunken)) == []
    restricted = [*polytypic(300), (60, CLL | shrunken | {"Kappa": 1.0})]
    assert len(clones(tube(WITH_CHAINS, *restricted, others=T_CELL | shrunken))) == 1


def test_cll_with_dim_cd45_is_not_taken_for_precursors():
    [clone] = clones(tube(WITHOUT_CHAINS, *polytypic(200), (900, CLL | {"CD45": 1.5, "CD5": 1.1})))
    assert clone.share == pytest.approx(0.18, rel=0.1)


def test_nk_cells_at_the_edge_of_the_gate_are_no_kappa_clone():
    strays = {"CD45": 2.0, "CD19": 0.6, "CD38": 1.0, "Kappa": 1.4}
    assert clones(tube(WITH_CHAINS, *polytypic(200), (300, strays))) == []


def test_a_clone_in_several_tubes_is_one_finding_with_one_phenotype():
    cells = (*polytypic(300), (300, CLL | {"Kappa": 0.8}))
    [finding] = b_cells.find(
        [tube(WITHOUT_CHAINS, *cells), tube(WITH_CHAINS, *cells, name="2")]
    ).findings
    seen = {each.marker: each.intensity for each in finding.population.phenotype}
    assert [seen[m] for m in ("CD20", "CD23", "CD79b", "Kappa")] == [
        "dim",
        "positive",
        "dim",
        "dim",
    ]
    assert set(finding.population.aberrant) == {"CD5", "CD20", "CD79b"}
    assert (finding.population.tube, set(finding.cells)) == ("2", {"1", "2"})


def test_light_chains_that_cannot_be_read_promise_no_detection_limit():
    coated = B_CELL | {"Kappa": 1.4, "Lambda": 1.4}
    search = b_cells.find([tube(WITH_CHAINS, (500, coated))])
    assert "light_chain_restriction" not in search.detection_limits


def test_a_tube_without_b_cells_has_a_limit_but_no_ratio():
    search = b_cells.find([tube(WITH_CHAINS)])
    assert (search.findings, search.kappa_to_lambda) == ((), None)
    assert search.detection_limits["light_chain_restriction"] == 20 / 5000


def test_cd5_is_read_against_the_t_cells_though_nk_cells_outnumber_them():
    gated = tube(WITH_CHAINS, *polytypic(300), (100, FL | {"Lambda": 1.4}))
    gated.values["CD5"][1500:] -= T_CELL["CD5"]
    [clone] = clones(gated)
    assert "CD5" not in clone.aberrant
