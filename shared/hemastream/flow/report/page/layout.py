"""Lays out a page's evidence: the plots and tables that need the events."""

from collections.abc import Iterator
from dataclasses import dataclass

from hemastream.flow.fcs.compensation import MEANINGS
from hemastream.flow.overview import ScreenedCase
from hemastream.flow.preparation.levels import PreparedCase, PreparedTube
from hemastream.flow.preparation.panel import Panel, PanelTube
from hemastream.flow.report import overview_wording, wording
from hemastream.flow.report.findings import SCATTER, Findings, shown_populations
from hemastream.flow.report.page import overview_plots
from hemastream.flow.report.page.plots import COLOURS, GATE_COLOUR, TEMPLATES, draw
from hemastream.flow.report.page.raster import Layer
from hemastream.flow.report.review_rules import outcome
from hemastream.flow.report.staining import FEWEST_EVENTS, Staining, channel_with
from hemastream.flow.scoring.cross_check import named
from hemastream.flow.scoring.overviewing import tube_names
from hemastream_schemas.diagnoses import Population
from hemastream_schemas.reports import Report


@dataclass(frozen=True)
class _PopulationView:
    population: Population
    colour: str
    phenotype: str
    rule: str
    gate: str
    plots: list[str]


def render_evidence(
    report: Report,
    findings: Findings,
    panel: Panel | None,
    prepared: PreparedCase | None,
    screened: ScreenedCase | None,
) -> str:
    views, light_chain_plot = [], ""
    if panel and prepared:
        shown = zip(shown_populations(report.diagnosis), COLOURS, strict=False)
        views = [_view(each, colour, panel.tube(each.tube), prepared) for each, colour in shown]
        if findings.b_cells and findings.light_chains:
            light_chain_plot = _light_chain_plot(findings.b_cells, panel)
    return TEMPLATES.get_template("evidence.html").render(
        report=report,
        diagnosis=report.diagnosis,
        overview=report.overview,
        standard_plots=overview_plots.standard_plots(screened) if screened else [],
        finding_plots={
            finding.population: overview_plots.finding_plots(screened, finding)
            for finding in screened.findings
        }
        if screened
        else {},
        finding_colour=overview_plots.finding_colour,
        lineage_colours=overview_plots.LINEAGE_COLOURS,
        named=named,
        overview_words=overview_wording,
        outcome=outcome(report, report.light_chains),
        populations=views,
        light_chain_plot=light_chain_plot,
        b_cell_share=float(findings.b_cells.mask.mean()) if findings.b_cells else 0,
        tubes=list(zip(tube_names(report, panel), report.all_tubes, strict=True)),
        as_stored=_used_as_stored(report, panel),
        compensation=MEANINGS,
        words=wording,
    )


def _used_as_stored(report: Report, panel: Panel | None) -> set[str]:
    if panel:
        return set(tube_names(report, panel)) if panel.scale == "stored" else set()
    return (
        {tube.tube for tube in report.overview.tubes if tube.as_stored}
        if report.overview
        else set()
    )


def _view(
    population: Population, colour: str, scales: PanelTube, prepared: PreparedCase
) -> _PopulationView:
    tube, conditions = prepared.tubes[population.tube], population.gate + population.conditions
    cells = Staining(population.tube, tube, prepared.mask(population))
    stains = [m for m in dict.fromkeys(c.marker for c in conditions) if m not in SCATTER]
    described = map(cells.expression, stains) if cells.events >= FEWEST_EVENTS else ()
    layers = [Layer(tube.mask(population.gate), GATE_COLOUR)] if population.gate else []
    layers.append(Layer(cells.mask, colour, conditions))
    return _PopulationView(
        population,
        colour,
        phenotype=wording.phenotype(described),
        rule=wording.rule(population.conditions, scales),
        gate=wording.rule(population.gate, scales),
        plots=[draw(scales, tube, x, y, layers) for x, y in _axes(population, tube)],
    )


def _axes(population: Population, tube: PreparedTube) -> Iterator[tuple[str, str]]:
    """Two plots: the stains of the rule and the gate first, then scatter and the customary axes."""
    ruled = [condition.marker for condition in population.conditions + population.gate]
    customary = [marker for marker in ("CD45", "SSC", "FSC") if marker in tube.markers]
    ruled.sort(key=lambda marker: marker in SCATTER)
    markers = list(dict.fromkeys([*ruled, *customary, *tube.markers]))[:4]
    for x, y in zip(markers[::2], markers[1::2], strict=False):
        yield (y, x) if x == "SSC" else (x, y)


def _light_chain_plot(cells: Staining, panel: Panel) -> str:
    kappa, lambda_ = (channel_with(cells.tube, chain) or "" for chain in ("Kappa", "Lambda"))
    return draw(
        panel.tube(cells.name), cells.tube, kappa, lambda_, [Layer(cells.mask, GATE_COLOUR)]
    )
