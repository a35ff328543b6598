"""Tells blood from the other fluids in which cells and LDH are measured."""

import re

from hemastream.labs.intake.spellings import spellings
from hemastream.tables import Table

_OTHER_FLUID = re.compile(
    r"urin|cerebrospinal|spinal|liquor|marrow|moelle|knochenmark|fluid|pleura|ascit|periton"
    r"|synovi|pericard|lavage|dialys|amnio|stool|semen|sputum|punktat|apheres"
    # HL7 tables 0070 and 0487, then SNOMED CT.
    r"|\b(ur|urc|urt|csf|lcr|mar|bm|flu|plr|prt|snv|bal|diaf|amn|stl"
    r"|122575003|258450006|119359002|309051001|418564007)\b",
    re.IGNORECASE,
)


def is_blood(material: str) -> bool:
    """True unless it names something else, as most feeds use their own codes for blood tubes."""
    return not _OTHER_FLUID.search(material)


def rows_of_other_fluids(cells: Table) -> dict[int, str]:
    """The rows of a table that are not of blood, and what they are of."""
    column = cells.column(*spellings("material")) or []
    # A column headed "Sample" may hold ids instead, such as BM-1024.
    others = {text for text in set(column) if not re.search(r"\d", text) and not is_blood(text)}
    return {row: text for row, text in enumerate(column) if text in others}
