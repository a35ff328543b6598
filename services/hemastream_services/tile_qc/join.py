"""Joins chunks into tubes and tubes into cases, in whatever order they arrive."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from hemastream.runtime.stage import Outcome
from hemastream_schemas.base import content_id
from hemastream_schemas.cases import CaseChecked, StoredTube
from hemastream_schemas.diagnoses import Quality, QualityFinding
from hemastream_schemas.tubes import CaseDeadline, EventChunk, TubeAcquired
from hemastream_services.resources import Resources
from hemastream_services.tile_qc.selection import Selection, select
from hemastream_services.tile_qc.settings import QcSettings
from hemastream_services.tile_qc.state import CaseState, ReceivedTube

TubeMessage = TubeAcquired | EventChunk | CaseDeadline


@dataclass(frozen=True)
class CaseJoin:
    settings: QcSettings
    resources: Resources

    def handle(self, message: TubeMessage, state: CaseState | None) -> Outcome[CaseState]:
        if isinstance(message, CaseDeadline):
            if state is None or state.due_at != message.due_at:
                return Outcome()
            return self._report(state, self._select(state))
        before = state or CaseState(case_id=message.case_id)
        if isinstance(message, EventChunk):
            after = self._with_chunk(before, message)
        else:
            after = self._with_tube(before, message)
        if _whole_tubes(after) == _whole_tubes(before):
            return Outcome(after)  # No tube has been completed.
        selection = self._select(after)
        if selection.status == "incomplete":
            return Outcome(after.model_copy(update={"due_at": self._deadline(after)}))
        return self._report(after, selection)

    def _with_chunk(self, state: CaseState, chunk: EventChunk) -> CaseState:
        digest = chunk.stored or self.resources.event_store.put(chunk.payload)
        return state.model_copy(update={"chunks": state.chunks | {digest}})

    def _with_tube(self, state: CaseState, acquired: TubeAcquired) -> CaseState:
        if any(tube.stored.id == acquired.id for tube in state.tubes):
            return state
        stored = StoredTube(
            id=acquired.id, description=acquired.description, chunks=acquired.chunks
        )
        tube = ReceivedTube(
            stored=stored, patient=acquired.patient, received_at=acquired.received_at
        )
        state = state.model_copy(
            update={"tubes": (*state.tubes, tube), "patient": tube.patient or state.patient}
        )
        return state.model_copy(update={"due_at": self._deadline(state)})

    def _deadline(self, state: CaseState) -> datetime:
        latest = max(tube.received_at for tube in state.tubes)
        return latest + timedelta(seconds=self.settings.case_timeout_seconds)

    def _select(self, state: CaseState) -> Selection:
        whole = _whole_tubes(state)
        cut = len(state.tubes) - len(whole)
        problems = [f"The events of {cut} tube(s) did not all arrive."] if cut else []
        if not whole:
            return Selection("incomplete", [], problems, state.patient)
        join_within = timedelta(days=self.settings.join_days)
        selection = select(whole, self.resources.models.flow_models(), join_within)
        return replace(selection, problems=[*selection.problems, *problems])

    def _report(self, state: CaseState, selection: Selection) -> Outcome[CaseState]:
        model = selection.model
        tubes = [tube.stored for tube in selection.tubes]
        model_hash = model.hash if model else None
        checked_id = content_id(
            state.case_id, [tube.id for tube in tubes], selection.problems, model_hash
        )
        if checked_id == state.reported:
            return Outcome(state.model_copy(update={"due_at": None}))
        quality = None
        if model:
            quality = model.check(model.prepare([self.resources.load_tube(tube) for tube in tubes]))
            quality = _doubting_identity(quality) if selection.may_be_mixed else quality
        checked = CaseChecked(
            id=checked_id,
            case_id=state.case_id,
            revision=state.revision + 1,
            patient=selection.patient,
            status=selection.status,
            problems=tuple(selection.problems),
            tubes=tuple(tubes),
            model=model_hash,
            quality=quality,
            received_at=max(tube.received_at for tube in state.tubes),
        )
        done = {"due_at": None, "revision": checked.revision, "reported": checked_id}
        return Outcome(state.model_copy(update=done), [checked])


def deadline_of(state: CaseState, now: datetime) -> CaseDeadline:
    assert state.due_at
    return CaseDeadline(
        id=content_id("deadline", state.case_id, state.due_at),
        case_id=state.case_id,
        due_at=state.due_at,
        fired_at=now,
    )


def _doubting_identity(quality: Quality) -> Quality:
    """A finding makes the case atypical: it goes to a person, and is never `confident`."""
    finding = QualityFinding(
        check="identity",
        reason="The tubes come from different runs, and their files name no patient. "
        "Check that they are all from one sample.",
    )
    first, *others = quality.tubes
    first = first.model_copy(update={"findings": (*first.findings, finding)})
    return quality.model_copy(update={"tubes": (first, *others)})


def _whole_tubes(state: CaseState) -> list[ReceivedTube]:
    return [tube for tube in state.tubes if state.is_whole(tube)]
