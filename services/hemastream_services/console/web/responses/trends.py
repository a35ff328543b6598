"""An admission's dated results, arranged as a table and as small plots."""

from collections.abc import Sequence
from typing import NamedTuple

from hemastream.labs.values import COLUMNS, FINDINGS
from hemastream_schemas.scores import DatedPanel

PLOTTED = ("Platelets_G_L", "WBC_G_L", "Fibrinogen_g_L", "PT_percent", "INR")
WIDTH, HEIGHT, MARGIN = 160, 48, 5


class Point(NamedTuple):
    x: float
    y: float
    value: float
    scored: bool


def tested_in(panels: Sequence[DatedPanel]) -> list[str]:
    """Those that decide most come first."""
    named = {name for panel in panels for name in (*panel.values, *panel.statuses)}
    seen = {name for panel in panels for name in FINDINGS if panel.values.get(name)}
    named -= set(FINDINGS) - seen
    return [name for name in dict.fromkeys((*PLOTTED, *COLUMNS)) if name in named]


def trends(panels: Sequence[DatedPanel]) -> dict[str, list[Point]]:
    """All share one time axis. Each scale starts at zero, so a small change looks small."""
    dated = [(each.collected_at.timestamp(), each) for each in panels if each.collected_at]
    if not dated or not (span := dated[-1][0] - dated[0][0]):
        return {}
    plots = {}
    for name in PLOTTED:
        measured = [(at, panel) for at, panel in dated if name in panel.values]
        if len(measured) > 1:
            top = max(panel.values[name] for _, panel in measured) or 1
            plots[name] = [
                Point(
                    round(MARGIN + (WIDTH - 2 * MARGIN) * (at - dated[0][0]) / span, 1),
                    round(HEIGHT - MARGIN - (HEIGHT - 2 * MARGIN) * panel.values[name] / top, 1),
                    panel.values[name],
                    name in panel.scored,
                )
                for at, panel in measured
            ]
    return plots
