"""Which model a case's tubes belong to, and which of the tubes it should see."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from hemastream.dates import possible_days
from hemastream.flow.model import FlowModel
from hemastream.flow.model.choice import choose_model
from hemastream_schemas.base import Patient
from hemastream_schemas.cases import CaseStatus
from hemastream_services.tile_qc.state import ReceivedTube


@dataclass(frozen=True)
class Selection:
    status: CaseStatus
    tubes: Sequence[ReceivedTube]
    problems: Sequence[str]
    patient: Patient | None = None
    model: FlowModel | None = None
    may_be_mixed: bool = False
    """The tubes come from different runs, and nothing but the case id says that they belong."""


def select(tubes: Sequence[ReceivedTube], models: Sequence[FlowModel]) -> Selection:
    """Of one sample's tubes, in the order in which they were last sent."""
    standing = standing_tubes(tubes)
    problems = []
    if replaced := len(tubes) - len(standing):
        problems.append(f"{replaced} tube(s) were replaced by files that were sent again.")

    patients = {tube.patient for tube in standing if tube.patient}
    if len(patients) > 1:
        problems.append("The tubes with this case id name different patients, so none was scored.")
        return Selection("conflict", standing, problems)
    patient = next(iter(patients), None)

    model = choose_model(models, [tube.stored.description for tube in standing])
    if model is None or not (found := _recognised(standing, model)):
        problems.append("No model in use knows this panel, so the case was not scored.")
        return Selection("no_model", standing, problems, patient)

    missing = [name for name in model.panel.tube_names if name not in found]
    problems += [f"Tube {name} is missing." for name in missing]
    problems += [
        f"Tube {name} was measured {len(runs)} times, and the last to arrive was used."
        for name, runs in found.items()
        if len(runs) > 1
    ]
    if strangers := len(standing) - sum(map(len, found.values())):
        problems.append(f"{strangers} tube(s) are not part of this panel and were not used.")
    latest = [found[name][-1] for name in model.panel.tube_names if name in found]
    runs_differ = len({(len(runs), _day(runs[-1])) for runs in found.values()}) > 1
    may_be_mixed = runs_differ and not all(tube.patient for tube in latest)
    status: CaseStatus = "incomplete" if missing else "complete"
    return Selection(status, latest, problems, patient, model, may_be_mixed)


def standing_tubes(tubes: Sequence[ReceivedTube]) -> list[ReceivedTube]:
    """Sending a file again says that it, and no earlier run of its tube, is the right one."""
    return [
        tube
        for position, tube in enumerate(tubes, start=1)
        if not any(later.resent_at and later.markers == tube.markers for later in tubes[position:])
    ]


def _day(tube: ReceivedTube) -> tuple[date, ...]:
    return possible_days(tube.stored.description.acquired)


def _recognised(tubes: Sequence[ReceivedTube], model: FlowModel) -> dict[str, list[ReceivedTube]]:
    found: dict[str, list[ReceivedTube]] = {}
    for tube in tubes:
        if name := model.panel.recognise(tube.stored.description):
            found.setdefault(name, []).append(tube)
    return found
