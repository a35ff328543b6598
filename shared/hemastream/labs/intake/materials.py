"""Tells blood from the other fluids in which cells and LDH are measured."""

import re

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
