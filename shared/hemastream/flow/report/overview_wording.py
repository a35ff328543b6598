"""The sentences about the overview: what it found, what it sought and what it cannot see."""

from collections.abc import Collection, Iterable

from hemastream.flow.scoring.cross_check import CELLS_OF, Cells, lineage_name, named
from hemastream.presentation.text import in_words, percent, two_digits
from hemastream_schemas.overview import AbnormalPopulation, Lineage, Overview

_SOUGHT: dict[Cells, str] = {
    "B": "abnormal B cells",
    "T": "abnormal T cells",
    "blasts": "excess blasts",
}
_LINEAGES: tuple[Lineage, ...] = ("granulocytes", "monocytes", "lymphocytes", "T", "B", "NK")
_NEVER_SOUGHT = "Plasma-cell, NK-cell, monocytic and mature myeloid diseases are not looked for"


def findings_in_words(findings: Iterable[AbnormalPopulation]) -> str:
    return in_words([named(finding) for finding in findings])


def examined(overview: Overview | None) -> set[Cells]:
    """T cells count only with each of the antigens that their clones commonly lose.

    Blasts do not count beside many haematogones, which lymphoblasts can mimic.
    """
    if overview is None:
        return set()
    unsure = {"T": overview.unstained_t_antigens, "blasts": overview.haematogones}
    return {cells for cells in _limits(overview) if not unsure.get(cells)}


def nothing_found(examined: Collection[Cells]) -> str:
    """It claims only what was examined."""
    cells = " or ".join(f"{each}-cell" for each in ("B", "T") if each in examined)
    absent = [f"no abnormal {cells} population"] if cells else []
    absent += ["no excess of blasts"] if "blasts" in examined else []
    return f"{in_words(absent)} found"


def limits(overview: Overview) -> str:
    return ". ".join(filter(None, (detection_limits(overview), blind_spots(overview))))


def detection_limits(overview: Overview) -> str:
    limits = [f"{percent(limit)} for {_SOUGHT[each]}" for each, limit in _limits(overview).items()]
    return f"The detection limit, in leucocytes, is {in_words(limits)}" if limits else ""


def blind_spots(overview: Overview) -> str:
    unseen = [name for cells, name in _SOUGHT.items() if cells not in _limits(overview)]
    if "B" in _limits(overview) and "light_chain_restriction" not in overview.detection_limits:
        unseen.insert(0, "light-chain restriction")
    if "T" in _limits(overview) and overview.unstained_t_antigens:
        unseen.append(f"T cells that lost only {' or '.join(overview.unstained_t_antigens)}")
    panel = f"These tubes cannot show {' or '.join(unseen)}. " if unseen else ""
    if overview.granular_blasts_unseen:
        panel += "Without CD117, the granular blasts of APL may be missed. "
    return panel + _haematogones(overview) + _NEVER_SOUGHT


def _haematogones(overview: Overview) -> str:
    if not overview.haematogones:
        return ""
    return (
        f"B precursors ({percent(overview.haematogones)}) were taken for haematogones. "
        "Lymphoblasts can look the same, so see a film if this is blood or follows ALL. "
    )


def differential_count(overview: Overview) -> dict[Lineage, tuple[str, float]]:
    """Each lineage that the tubes show, with its name and its share, in the customary order."""
    names = {lineage: lineage_name(lineage) for lineage in _LINEAGES} | {"blasts": "blast gate"}
    return {k: (name, overview.lineages[k]) for k, name in names.items() if k in overview.lineages}


def ratio(value: float) -> str:
    return ">100" if value > 100 else "<0.01" if value < 0.01 else two_digits(value)


def _limits(overview: Overview) -> dict[Cells, float]:
    """Of two ways to find the same cells, the less sensitive one is what can be promised."""
    limits = overview.detection_limits.items()
    sought = {each: [v for kind, v in limits if CELLS_OF[kind] == each] for each in _SOUGHT}
    return {cells: max(each) for cells, each in sought.items() if each}
