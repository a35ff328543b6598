"""The part of a signed page that shows the signatory's gates."""

from collections.abc import Callable
from contextlib import suppress

from hemastream.errors import InputError
from hemastream.flow.gates import GateableTube
from hemastream.flow.preparation.panel import ScaleMode
from hemastream.flow.report import gate_wording, wording
from hemastream.flow.report.page.gate_plots import plots_of_gate
from hemastream.flow.report.page.overview_plots import Plot
from hemastream.flow.report.page.plots import TEMPLATES
from hemastream.flow.tube import Tube
from hemastream_schemas.cases import StoredTube
from hemastream_schemas.reports import Report


def gate_section(report: Report, load: Callable[[StoredTube], Tube]) -> str:
    """Markup, or nothing. The figures are those that were signed: events serve only the plots."""
    gates = report.sign_out.gates if report.sign_out else ()
    plots: dict[str, list[Plot]] = {}
    for stored in report.all_tubes:
        if own := [gate for gate in gates if gate.tube_id == stored.id]:
            with suppress(InputError):  # Lost events must not hold up a signed result.
                scale: ScaleMode = "stored" if own[0].as_stored else "auto"
                tube = GateableTube(own[0].tube, load(stored), scale)
                plots |= {gate.name: plots_of_gate(tube, gate) for gate in own}
    if not gates:
        return ""
    return TEMPLATES.get_template("gates.html").render(
        gates=[(gate, plots.get(gate.name, [])) for gate in gates],
        gate_words=gate_wording,
        words=wording,
    )
