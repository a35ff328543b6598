"""The absolute count of clonal B cells in blood, which separates MBL from CLL."""

from typing import Literal

from hemastream.presentation.text import percent
from hemastream_schemas.orders import BloodCount, CloneCount, Order
from hemastream_schemas.overview import Overview

CLL_FROM = 5.0
"""In 10^9/L, by the iwCLL's guidelines of 2018."""
PER_LITRE = "×10⁹/L"
# Chosen, not fitted. Blood has so few granulocytes only when lymphocytes crowd them out.
_FEWEST_GRANULOCYTES = 0.02
_MOSTLY_LYMPHOCYTES = 0.8

Level = Literal["below", "reached", "uncertain"]

_MEANING: dict[Level, str] = {
    "below": f"This is below {CLL_FROM:g} {PER_LITRE}: for a clone of CLL type, the range of MBL.",
    "reached": f"This reaches {CLL_FROM:g} {PER_LITRE}: for a clone of CLL type, the range of CLL, "
    "if it lasts for three months.",
    "uncertain": f"The two lie on either side of {CLL_FROM:g} {PER_LITRE}, so they do not "
    "separate MBL from CLL.",
}
_NOT_JUDGED = (
    "The threshold does not apply to other lymphomas. Lymph nodes, spleen and cytopenias are not "
    "judged here, and so neither is SLL."
)


def clone_share(overview: Overview | None) -> float:
    """Of the leucocytes, for all clones of B cells together."""
    kinds = ("light_chain_restriction", "aberrant_b")
    findings = overview.findings if overview else ()
    return min(1.0, sum(each.share for each in findings if each.kind in kinds))


def clone_count(overview: Overview | None, order: Order) -> CloneCount | None:
    """None if there is no clone to count."""
    if overview is None or not (share := clone_share(overview)):
        return None
    if (reason := _obstacle(overview, order)) or order.count is None:
        return CloneCount(statement=f"Not given: {reason or order.no_count}.")
    count = order.count
    # Rounded first, so that the figure shown and its reading cannot disagree.
    value, check = round(share * count.wbc, 2), None
    if count.lymphocytes and (lymphocytes := overview.lineages.get("lymphocytes")):
        check = round(min(1.0, share / lymphocytes) * count.lymphocytes, 2)
    level: Level = "reached" if value >= CLL_FROM else "below"
    if check is not None and (check >= CLL_FROM) != (value >= CLL_FROM):
        level = "uncertain"
    sentences = (
        f"{_amount(value)}, from {percent(share)} of leucocytes and {_source(count)}.",
        "" if check is None else f"By that count’s lymphocytes it is {_amount(check)}.",
        _MEANING[level],
        _NOT_JUDGED,
    )
    statement = " ".join(filter(None, sentences))
    return CloneCount(
        value=value, share=share, by_lymphocytes=check, level=level, statement=statement
    )


def without_threshold(clone: CloneCount) -> CloneCount:
    """For a diagnosis other than CLL or MBL, beside which "the range of CLL" would mislead."""
    if clone.level is None:
        return clone
    statement = clone.statement.partition(_MEANING[clone.level])[0].strip()
    return clone.model_copy(update={"level": None, "statement": statement})


def _obstacle(overview: Overview, order: Order) -> str:
    if order.cancelled:
        return "the order was cancelled"
    if order.is_blood is False:
        return "it applies to blood only, and the order is for another specimen"
    if not order.is_blood:
        return "the order does not say that the specimen is blood"
    if order.collected_at is None:
        return "the order states no collection time"
    if overview.disagreements:
        return "the tubes disagree on what the sample holds"
    if order.count and not _could_be_whole_blood(overview, order.count):
        return (
            "the tubes hold almost no granulocytes and the blood count has no differential that "
            "explains it, so they may hold only some of the blood's leucocytes"
        )
    return ""


def _could_be_whole_blood(overview: Overview, count: BloodCount) -> bool:
    """Among separated cells, or in a file of lymphocytes alone, a clone's share is too high."""
    if overview.lineages.get("granulocytes", 1.0) >= _FEWEST_GRANULOCYTES:
        return True
    return (count.lymphocytes or 0) >= _MOSTLY_LYMPHOCYTES * count.wbc


def _source(count: BloodCount) -> str:
    status = "" if count.status == "final" else f"{count.status} "
    drawn = f"{count.collected_at:%Y-%m-%d %H:%M %Z}"
    return f"a {status}WBC of {count.wbc:g} {PER_LITRE} collected {drawn}"


def _amount(value: float) -> str:
    return f"{value:g} {PER_LITRE}" if value else f"<0.01 {PER_LITRE}"
