"""Which model a case's tubes belong to, and which of the tubes it should see."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import AwareDatetime

from hemastream.dates import possible_days
from hemastream.flow.model import FlowModel
from hemastream.flow.tube import stains_of
from hemastream.presentation.text import in_words
from hemastream_schemas.base import Patient, Record
from hemastream_schemas.cases import CaseStatus, StoredTube
from hemastream_schemas.tubes import TubeDescription

NO_MODEL = "No model in use knows this panel, so the case was not scored."
_DIFFERENT_RUNS = (
    "The tubes come from different runs, and their files name no patient. "
    "Check that they are all from one sample."
)


class ReceivedTube(Record):
    """The stream keeps these in its state, so the fields are a stored format."""

    stored: StoredTube
    patient: Patient | None
    received_at: AwareDatetime
    resent_at: AwareDatetime | None = None
    sample: int | None = None
    """Which use of the case id it belongs to, from 1. None until it has been assigned."""

    @property
    def last_sent_at(self) -> datetime:
        return self.resent_at or self.received_at

    @property
    def acquired(self) -> str:
        return self.stored.description.acquired

    @property
    def markers(self) -> frozenset[str]:
        return stains_of(self.stored.description)


@dataclass(frozen=True)
class Selection:
    status: CaseStatus
    tubes: Sequence[ReceivedTube]
    problems: Sequence[str]
    patient: Patient | None = None
    model: FlowModel | None = None
    identity_doubt: str = ""
    """Why the tubes may not all be from one sample."""
    added: Sequence[ReceivedTube] = ()
    """The tubes beyond the model's panel."""


def select(
    tubes: Sequence[ReceivedTube], models: Sequence[FlowModel], *, listed: bool = False
) -> Selection:
    """Of one sample's tubes, in the order in which they were last sent.

    If somebody `listed` them as one case, different days of measurement raise no doubt.
    """
    current = current_tubes(tubes)
    problems = []
    if replaced := len(tubes) - len(current):
        problems.append(f"{replaced} tube(s) were replaced by files that were sent again.")

    patients = {tube.patient for tube in current if tube.patient}
    if len(patients) > 1:
        problems.append("The tubes with this case id name different patients, so none was scored.")
        problems.append(_who_has_which(current))
        return Selection("conflict", current, problems)
    patient = next(iter(patients), None)

    model = choose_model(models, [tube.stored.description for tube in current])
    if model is None or not (found := _runs_by_tube(current, model)):
        problems.append(NO_MODEL)
        return Selection("no_model", current, problems, patient)

    missing = [name for name in model.panel.tube_names if name not in found]
    problems += [f"Tube {name} is missing." for name in missing]
    problems += [
        f"Tube {name} was measured {len(runs)} times, and the last to arrive was used."
        for name, runs in found.items()
        if len(runs) > 1
    ]
    if added := [tube for tube in current if not any(tube in runs for runs in found.values())]:
        problems.append(
            f"{len(added)} tube(s) are not part of this panel. Only the overview used them."
        )
    latest = [found[name][-1] for name in model.panel.tube_names if name in found]
    days_differ = not listed and len({possible_days(tube.acquired) for tube in latest}) > 1
    runs_differ = days_differ or len(set(map(len, found.values()))) > 1
    doubt = _DIFFERENT_RUNS if runs_differ and not all(tube.patient for tube in latest) else ""
    status: CaseStatus = "incomplete" if missing else "complete"
    return Selection(status, latest, problems, patient, model, doubt, added)


def current_tubes(tubes: Sequence[ReceivedTube]) -> list[ReceivedTube]:
    """Sending a file again says that it, and no earlier run of its tube, is the right one."""
    return [
        tube
        for position, tube in enumerate(tubes, start=1)
        if not any(later.resent_at and later.markers == tube.markers for later in tubes[position:])
    ]


def choose_model(models: Iterable[FlowModel], tubes: Sequence[TubeDescription]) -> FlowModel | None:
    """The one that knows most of the tubes and, among equals, fits best. It may know none.

    A model trained on simulated cases must never judge a patient: one measured tube rules it out.
    """

    def fit(model: FlowModel) -> tuple[int, ...]:
        known = model.panel.match(tubes)
        controls = [each for each in model.knowledge.controls if each.tube.name in known]
        changes = [c for each in controls for c in each.changes(tubes[known[each.tube.name][-1]])]
        lacking = sum(change.kind == "lacking" for change in changes)
        recorded = all(each.setup for each in controls)
        return len(known), -lacking, -len(model.panel.tube_names), -len(changes), recorded

    all_simulated = all(tube.simulated for tube in tubes)
    allowed = [model for model in models if all_simulated or not model.simulated]
    return allowed[0] if len(allowed) == 1 else max(allowed, key=fit, default=None)


def _runs_by_tube(tubes: Sequence[ReceivedTube], model: FlowModel) -> dict[str, list[ReceivedTube]]:
    found = model.panel.match([tube.stored.description for tube in tubes])
    return {name: [tubes[position] for position in runs] for name, runs in found.items()}


def _who_has_which(tubes: Sequence[ReceivedTube]) -> str:
    """So that a reviewer can withdraw the right ones. It names nobody, as it is nobody's report."""
    numbers: dict[Patient, list[str]] = {}
    for number, tube in enumerate(tubes, start=1):
        if tube.patient:
            numbers.setdefault(tube.patient, []).append(str(number))
    first, *others = (f"tube{'s' * (len(n) > 1)} {in_words(n)}" for n in numbers.values())
    return f"One patient has {first}; another has {'; another has '.join(others)}."
