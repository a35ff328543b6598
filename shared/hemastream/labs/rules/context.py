"""The rules by which earlier counts move a finding from the pager to the bench.

APL is there on arrival, while the consumption of sepsis, bleeding or liver failure develops on the
ward. Units are as in `table`. A rule holds if one earlier count and today's values meet it.
"""

from collections.abc import Mapping
from math import inf
from typing import NamedTuple

Ranges = Mapping[str, tuple[float, float]]
"""Inclusive. A missing value is in no range."""

LONGEST_GAP_DAYS = 4
"""A longer gap ends a series of counts: last week's normal count is no reason to doubt APL."""
NEUTROPENIC_BELOW = 1.5

_CHOSEN = "Own choice, on half of the stays"
_JUDGED = "Own choice, not measured"

_ANY: Ranges = {}
_MOSTLY_NEUTROPHILS = {"ANC_percent": (75, 100)}
# Most APL arrive with a WBC below this range, and nearly all the rest with low platelets.
_ORDINARY_WBC = {"WBC_G_L": (4, 25)}


class ContextRule(NamedTuple):
    name: str
    finding: str
    source: str
    earlier: Ranges = _ANY
    now: Ranges = _ANY
    days_before: tuple[float, float] = (0.5, inf)
    """Of two counts that disagree within hours, one may be another patient's."""
    in_series: bool = True
    """The earlier count is not neutropenic, and counts have followed it without a gap."""
    unchanged_within: float | None = None
    """WBC and platelets, in that count and all since, are within this factor of today's."""
    moves_alerts: bool = True
    alert_stands_below: float = 0
    """In percent neutrophils today. Consumption does not explain their loss."""


CONTEXT_RULES = (
    ContextRule(
        name="fell_from_normal",
        earlier={**_ORDINARY_WBC, "Platelets_G_L": (150, inf)},
        alert_stands_below=50,
        finding="This developed under observation, from a count that did not suggest APL.",
        source=_CHOSEN,
    ),
    # Analysers can count promyelocytes as neutrophils, so neutrophils alone are never enough.
    ContextRule(
        name="neutrophils_then_platelets_fell",
        earlier={**_ORDINARY_WBC, **_MOSTLY_NEUTROPHILS, "Platelets_G_L": (100, inf)},
        days_before=(1, inf),
        now=_MOSTLY_NEUTROPHILS,
        finding="Neutrophils predominated while platelets were still adequate, as in infection.",
        source=_CHOSEN,
    ),
    ContextRule(
        name="neutrophils_then_fibrinogen_fell",
        earlier={**_ORDINARY_WBC, **_MOSTLY_NEUTROPHILS, "Fibrinogen_g_L": (3, inf)},
        days_before=(1, inf),
        now={**_MOSTLY_NEUTROPHILS, "Fibrinogen_g_L": (0, 2)},
        finding="Neutrophils predominated while fibrinogen was still ample, as in infection.",
        source=_CHOSEN,
    ),
    ContextRule(
        name="late_in_stay",
        earlier={**_ORDINARY_WBC, "Platelets_G_L": (50, inf)},
        days_before=(10, inf),
        finding="This appeared late in a long series of counts, whereas APL is there on arrival.",
        source=_CHOSEN,
    ),
    ContextRule(
        name="long_standing",
        days_before=(28, 180),
        in_series=False,
        unchanged_within=1.3,
        moves_alerts=False,
        finding="WBC and platelets have been much the same for weeks, unlike in untreated APL.",
        source=_JUDGED,
    ),
)


class Context(NamedTuple):
    """A rule that holds, and the earlier count that meets it."""

    rule: ContextRule
    days_before: float
    values: Mapping[str, float]
    moves_alerts: bool
