"""The API for drawing gates: a tube's axes, its plots, and what a gate holds."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import BaseModel, ValidationError

from hemastream.errors import InputError
from hemastream.flow.report import gate_wording, wording
from hemastream.flow.report.page.gate_plots import gate_plot
from hemastream.flow.report.page.overview_plots import standard_axes
from hemastream.flow.scoring.cross_check import lineage_name
from hemastream_schemas.gates import DrawnGate, Gate
from hemastream_schemas.overview import Lineage
from hemastream_services.console.gating import measure_gates, named_tubes, open_tube
from hemastream_services.console.web.context import CurrentCaller
from hemastream_services.console.web.responses.downloads import sandboxed
from hemastream_services.console.web.routes.lookups import FoundReport
from hemastream_services.console.web.security import router_for

reading = router_for("reader", prefix="/api")


class PlotAxes(BaseModel):
    x: str
    y: str
    within: Lineage | None


class TubeAxes(BaseModel):
    id: str
    name: str
    leucocytes: int
    axes: dict[str, tuple[float, float]]
    """Where each channel's axis begins and ends, in the units of a gate's vertices."""
    lineages: dict[Lineage, str]
    """Those that a gate can be drawn within, with their names."""
    plots: list[PlotAxes]
    """The customary ones, and then enough to show every channel."""


class GateToMeasure(Gate, defer_build=False):
    """FastAPI needs the model of a request's body to be built at once."""


class Measured(BaseModel):
    gate: DrawnGate
    size: str
    phenotype: list[str]
    remarks: list[str]


@reading.get("/reports/{case}/tubes/{tube}")
def get_tube_axes(caller: CurrentCaller, report: FoundReport, tube: str) -> TubeAxes:
    """`tube` is the tube's id, or its name in the report."""
    whole = open_tube(caller.console.resources, report, tube)
    gated = whole.gated
    lineages = {lineage: lineage_name(lineage) for lineage in gated.summary.lineages}
    plots = [
        PlotAxes(x=x, y=y, within=within if within in lineages else None)
        for _, within, x, y in standard_axes([gated])
    ]
    unseen = [name for name in whole.spans if all(name not in (p.x, p.y) for p in plots)]
    if len(unseen) % 2:
        unseen += [name for name in ("SSC", *whole.spans) if name in whole.spans.keys() - unseen][
            :1
        ]
    plots += [
        PlotAxes(x=x, y=y, within=None) for x, y in zip(unseen[::2], unseen[1::2], strict=False)
    ]
    return TubeAxes(
        id=named_tubes(caller.console.resources, report)[gated.name].id,
        name=gated.name,
        leucocytes=len(gated),
        axes=dict(whole.spans),
        lineages=lineages,
        plots=plots,
    )


@reading.get("/reports/{case}/tubes/{tube}/plot", response_class=Response)
def plot_tube(
    caller: CurrentCaller,
    report: FoundReport,
    tube: str,
    x: str,
    y: str,
    within: Lineage | None = None,
    gate: Annotated[str | None, Query(max_length=8_000, description="A `Gate` as JSON.")] = None,
    outlined: bool = True,
) -> Response:
    """SVG of all the tube's leucocytes, or of one lineage, with the gate's cells in colour."""
    whole = open_tube(caller.console.resources, report, tube)
    try:
        drawn = Gate.model_validate_json(gate) if gate else None
    except ValidationError as error:
        raise InputError(f"gate: {error.errors()[0]['msg']}.") from error
    return sandboxed(gate_plot(whole, x, y, within, drawn, outlined), "image/svg+xml")


@reading.post("/reports/{case}/gates")
def measure_gate(caller: CurrentCaller, report: FoundReport, gate: GateToMeasure) -> Measured:
    """Nothing is kept. To put a gate in the report, send it with a review."""
    (drawn,) = measure_gates(caller.console.resources, report, [gate])
    return Measured(
        gate=drawn,
        size=gate_wording.size(drawn),
        phenotype=[wording.expressed(each) for each in drawn.phenotype],
        remarks=gate_wording.remarks(drawn),
    )
