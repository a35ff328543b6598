"""Finds an excess of blasts, once the normal cells of the blast gate are set aside."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hemastream.arrays import Mask
from hemastream.flow.fcs.markers import marker_order
from hemastream.flow.overview import blasts_parameters as parameters
from hemastream.flow.overview.blasts_gate import BlastGate, unlike_haematogones
from hemastream.flow.overview.gated import Finding, GatedTube, Search
from hemastream.flow.overview.phenotypes import read_against_backgrounds
from hemastream_schemas.overview import AbnormalPopulation, Expression

_URGENT = "Look at a film today"
_LINEAGE_STAINS = ("CD34", "CD117", "HLA-DR", "CD13", "CD33", "MPO", "cyCD3", "CD19", "TdT")
_B_STAINS = ("CD34", "CD10", "CD20", "CD38", "CD58", "TdT", "MPO")


@dataclass(frozen=True)
class _Excess:
    gate: BlastGate
    cells: Mask
    aberrant: tuple[str, ...]
    b_lineage: bool = False


@dataclass(frozen=True)
class BlastSearch(Search):
    granular_unseen: bool = False
    haematogones: float | None = None
    """Their share, if so many blasts of another look would have been a finding."""


def find(tubes: Sequence[GatedTube]) -> BlastSearch:
    """At most one finding: the blasts of one leukaemia show in every tube."""
    gates = [BlastGate(tube) for tube in tubes if "blasts" in tube.masks and len(tube)]
    if not gates:
        return BlastSearch()
    lymphoblasts = list(_lymphoblasts(gates))
    # A tube without a B-cell marker holds the same B precursors as the others.
    b_share = max(gate.share(gate.b_cells) for gate in gates)
    excesses = lymphoblasts or [e for gate in gates if (e := _other_blasts(gate, b_share))]
    limit = min(gate.least(parameters.MOST_IN_GATE) for gate in gates)
    findings = (_finding(excesses, gates),) if excesses else ()
    precursors = float(max(gate.share(gate.b_precursors) for gate in gates))
    return BlastSearch(
        findings,
        {"excess_blasts": min(limit, 1.0)},
        granular_unseen=not any("CD117" in gate.tube.backgrounds for gate in gates),
        haematogones=precursors if precursors >= limit and not lymphoblasts else None,
    )


def _lymphoblasts(gates: Sequence[BlastGate]) -> Iterator[_Excess]:
    shown = [gate for gate in gates if gate.holds(gate.b_precursors, parameters.MOST_B_PRECURSORS)]
    unlike = tuple(dict.fromkeys(marker for gate in shown for marker in unlike_haematogones(gate)))
    recognisable = any(m in gate.tube.backgrounds for gate in gates for m in ("CD10", "CD38"))
    most = parameters.MOST_HAEMATOGONES if recognisable else parameters.MOST_IN_GATE
    for gate in shown:
        if unlike or gate.holds(gate.b_precursors, most):
            yield _Excess(gate, gate.b_precursors, unlike or ("CD45",), b_lineage=True)


def _other_blasts(gate: BlastGate, b_share: float) -> _Excess | None:
    hidden = 0.0 if "B" in gate.tube.masks else b_share
    progenitors = gate.progenitors & ~gate.b_cells
    in_gate = gate.unexplained | progenitors
    cells = gate.none
    if gate.holds(in_gate, parameters.MOST_IN_GATE + hidden):
        cells = in_gate
    elif gate.holds(progenitors, parameters.MOST_PROGENITORS + hidden):
        cells = progenitors
    for elsewhere, most in (
        (gate.promyelocytes, parameters.MOST_PROMYELOCYTES),
        (gate.without_lineage, parameters.MOST_WITHOUT_LINEAGE),
    ):
        if gate.holds(elsewhere, most):
            cells = cells | elsewhere
    if not cells.any():
        return None
    immature = [m for m in ("CD34", "CD117") if gate.part(gate.stained(m), cells) >= 0.3]
    return _Excess(gate, cells, ("CD45", *immature))


def _finding(excesses: Sequence[_Excess], gates: Sequence[BlastGate]) -> Finding:
    best = max(excesses, key=lambda each: (len(each.aberrant), each.gate.share(each.cells)))
    cells = {each.gate.tube.name: each.cells for each in (best, *excesses)}
    for gate in gates:
        if best.b_lineage and "B" not in gate.tube.masks:
            in_gate = gate.unexplained | gate.progenitors
            if gate.holds(in_gate, parameters.MOST_B_PRECURSORS):
                cells[gate.tube.name] = in_gate
    tubes = {gate.tube.name: gate for gate in gates}
    phenotype: dict[str, Expression] = {}
    for name, mask in cells.items():
        for expression in _phenotype(tubes[name], mask, best.b_lineage, set(phenotype)):
            phenotype[expression.marker] = expression
    population = AbnormalPopulation(
        kind="excess_blasts",
        share=best.gate.share(best.cells),
        tube=best.gate.tube.name,
        phenotype=tuple(phenotype[marker] for marker in sorted(phenotype, key=marker_order)),
        aberrant=best.aberrant,
        next_test=_next_test(phenotype, best.b_lineage),
    )
    return Finding(population, cells)


def _phenotype(
    gate: BlastGate, cells: Mask, b_lineage: bool, known: set[str]
) -> Iterator[Expression]:
    """On cells of unknown lineage, a channel with two antibodies is read as a whole."""
    tube = gate.tube
    channels = tube.markers("B") if b_lineage else {name: name for name in tube.backgrounds}
    unread = {marker: channel for marker, channel in channels.items() if marker not in known}
    return read_against_backgrounds(tube, cells, unread, gate.lymphocyte_cd45)


def _next_test(phenotype: dict[str, Expression], b_lineage: bool) -> str:
    steps = [_URGENT]
    absent = {m for m, each in phenotype.items() if each.intensity == "negative"}
    measured = phenotype.keys() & {"CD34", "HLA-DR"}
    if not b_lineage and measured and measured <= absent:
        steps.append("test for PML::RARA at once, as this pattern is seen in APL")
    wanted = _B_STAINS if b_lineage else _LINEAGE_STAINS
    if lacking := [marker for marker in wanted if marker not in phenotype]:
        steps.append(f"stain for {', '.join(lacking)}")
    return "; ".join(steps)
