"""A drawn gate in words, for the console, the page and every export."""

from hemastream.flow.overview.b_cells_parameters import FEWEST_CELLS
from hemastream.flow.overview.b_cells_subsets import CHAINS
from hemastream.flow.report import wording
from hemastream.flow.scoring.cross_check import lineage_name
from hemastream.presentation.text import in_words, percent
from hemastream_schemas.gates import DrawnGate
from hemastream_schemas.overview import Restriction

_RESTRICTIONS: dict[Restriction | None, str] = {
    "kappa": "kappa-restricted",
    "lambda": "lambda-restricted",
    "absent": "many have no clear light chain",
    "polytypic": "polytypic",
    None: "too few to judge the ratio",
}
_LEAST_NAMED = 0.05


def sentence(gate: DrawnGate) -> str:
    """All of it, as plain text."""
    return " ".join([f"{gate.name}: {size(gate)}.", *details(gate)])


def size(gate: DrawnGate) -> str:
    return f"{percent(gate.share)} of leucocytes ({gate.events:,} of {gate.leucocytes:,} events)"


def details(gate: DrawnGate) -> list[str]:
    phenotype = f"Phenotype: {wording.phenotype(gate.phenotype)}." if gate.phenotype else ""
    return list(filter(None, [phenotype, *remarks(gate)]))


def remarks(gate: DrawnGate) -> list[str]:
    """The sentences that go with the size and the phenotype."""
    few = f"Fewer than {FEWEST_CELLS} events are too few to describe."
    described = [_light_chains(gate), _make_up(gate)] if gate.events >= FEWEST_CELLS else [few]
    return list(filter(None, [*described, _origin(gate)]))


def _light_chains(gate: DrawnGate) -> str:
    if not (chains := gate.light_chains):
        return ""
    shares = f"kappa {percent(chains.kappa_share)}, lambda {percent(chains.lambda_share)}"
    verdict = _RESTRICTIONS[chains.restriction]
    if chains.restriction == "polytypic" and chains.restricted_subset:
        verdict = "the ratio is normal, but some of them belong to a restricted subset"
    if any(chain in _channels(gate) for chain in CHAINS):
        verdict = "the gate is drawn on a light chain, so this does not show clonality"
    return f"Of its {chains.b_cells:,} B cells, {shares}: {verdict}."


def _channels(gate: DrawnGate) -> set[str]:
    return {name for each in gate.polygons for name in f"{each.x}+{each.y}".split("+")}


def _make_up(gate: DrawnGate) -> str:
    has_subsets = not gate.lineages.keys().isdisjoint({"T", "B", "NK"})
    parts = [
        f"{percent(share)} {'other ' * (has_subsets and lineage == 'lymphocytes')}"
        + lineage_name(lineage)
        for lineage, share in sorted(gate.lineages.items(), key=lambda each: -each[1])
        if share >= _LEAST_NAMED
    ]
    return f"It holds {in_words(parts)}." if parts else ""


def _origin(gate: DrawnGate) -> str:
    plots = ", then ".join(f"{each.y} against {each.x}" for each in gate.polygons)
    cells = lineage_name(gate.within) if gate.within else "leucocytes"
    return f"Drawn on the {cells} of tube {gate.tube}: {plots.replace('+', '/')}."
