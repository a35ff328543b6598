"""Which model a case's tubes belong to, and which of the tubes it should see."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from hemastream.flow.model import FlowModel
from hemastream.flow.model_choice import choose_model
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


def select(
    tubes: Sequence[ReceivedTube], models: Sequence[FlowModel], join_within: timedelta
) -> Selection:
    recent = _recent(tubes, join_within)
    problems = []
    if len(recent) < len(tubes):
        problems.append(
            f"{len(tubes) - len(recent)} much earlier tube(s) had the same case id and were "
            "not joined. Check that the id was not reused."
        )

    patients = {tube.patient for tube in recent if tube.patient}
    if len(patients) > 1:
        problems.append("The tubes with this case id name different patients, so none was scored.")
        return Selection("conflict", recent, problems)
    patient = next(iter(patients), None)

    model = choose_model(models, [tube.stored.description for tube in recent])
    if model is None or not (found := _recognised(recent, model)):
        problems.append("No model in use knows this panel, so the case was not scored.")
        return Selection("no_model", recent, problems, patient)

    missing = [name for name in model.panel.tube_names if name not in found]
    problems += [f"Tube {name} is missing." for name in missing]
    problems += [
        f"Tube {name} was measured {len(runs)} times, and the last to arrive was used."
        for name, runs in found.items()
        if len(runs) > 1
    ]
    if strangers := len(recent) - sum(map(len, found.values())):
        problems.append(f"{strangers} tube(s) are not part of this panel and were not used.")
    latest = [found[name][-1] for name in model.panel.tube_names if name in found]
    runs_differ = len({(len(runs), runs[-1].acquired_on) for runs in found.values()}) > 1
    may_be_mixed = runs_differ and not all(tube.patient for tube in latest)
    status: CaseStatus = "incomplete" if missing else "complete"
    return Selection(status, latest, problems, patient, model, may_be_mixed)


def _recent(tubes: Sequence[ReceivedTube], within: timedelta) -> list[ReceivedTube]:
    """By arrival, and by the instrument's date too, since an archive arrives all at once."""
    last_arrival = max(tube.received_at for tube in tubes)
    dated = [(t, t.acquired_on) for t in tubes if last_arrival - t.received_at <= within]
    last_day = max((day for _, day in dated if day), default=date.min)
    return [tube for tube, day in dated if day is None or last_day - day <= within]


def _recognised(tubes: Sequence[ReceivedTube], model: FlowModel) -> dict[str, list[ReceivedTube]]:
    found: dict[str, list[ReceivedTube]] = {}
    for tube in tubes:
        if name := model.panel.recognise(tube.stored.description):
            found.setdefault(name, []).append(tube)
    return found
