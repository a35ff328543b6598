"""What the case page's explorer opens on. It reads no events, since the page reloads itself."""

from dataclasses import dataclass

from hemastream.flow.overview.cleaning import is_viability_dye
from hemastream.flow.report.findings import shown_populations
from hemastream.flow.report.page.plots import COLOURS
from hemastream_schemas.cases import StoredTube
from hemastream_schemas.gates import MOST_GATES, MOST_POLYGONS, MOST_VERTICES
from hemastream_schemas.reports import Report
from hemastream_services.common.resources import Resources
from hemastream_services.console.gating import named_tubes


@dataclass(frozen=True)
class Explorer:
    tubes: dict[str, StoredTube]
    tube: str
    channels: list[str]
    x: str
    y: str
    populations: dict[str, dict[int, str]]
    """For each tube that a model scored, its populations' colours by their numbers."""
    most_gates: int = MOST_GATES
    most_polygons: int = MOST_POLYGONS
    most_vertices: int = MOST_VERTICES


def explorer_of(resources: Resources, report: Report, tube: str, x: str, y: str) -> Explorer | None:
    """It opens on the tube of the largest finding, and keeps whatever of the choice is possible."""
    tubes, unreviewed = named_tubes(resources, report), report.unreviewed()
    if not tubes:
        return None
    shown = shown_populations(unreviewed.diagnosis)
    findings = unreviewed.overview.findings if unreviewed.overview else ()
    telling = [each.tube for each in findings] + [each.tube for each in shown]
    tube = next(name for name in (tube, *telling, *tubes) if name in tubes)
    channels = [
        each.marker
        for each in tubes[tube].description.channels
        if each.role in ("scatter", "fluorescence") and not is_viability_dye(each.marker)
    ]
    x = next((name for name in (x, "CD45", *channels) if name in channels), "")
    y = next((name for name in (y, "SSC", *channels) if name in channels and name != x), x)
    scored = list(tubes)[: len(report.tubes)] if unreviewed.diagnosis else []
    populations: dict[str, dict[int, str]] = {name: {} for name in scored}
    for number, (each, colour) in enumerate(zip(shown, COLOURS, strict=False), start=1):
        populations.setdefault(each.tube, {})[number] = colour
    return Explorer(tubes, tube, channels, x, y, populations)
