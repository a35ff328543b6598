"""Joins chunks into tubes and tubes into cases, in whatever order they arrive."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from hemastream.errors import InputError
from hemastream.flow.cases.samples import case_id_of, number_samples
from hemastream.flow.scoring import check_case
from hemastream.flow.scoring.screening import completed_by_screening
from hemastream.flow.scoring.selection import ReceivedTube, Selection, current_tubes, select
from hemastream.runtime.stages.stage import Outcome
from hemastream_schemas.base import content_id
from hemastream_schemas.cases import CaseChecked, StoredTube
from hemastream_schemas.tubes import (
    CaseDeadline,
    EventChunk,
    RescoreRequested,
    TubeAcquired,
    TubeWithdrawn,
)
from hemastream_services.common.resources import Resources
from hemastream_services.tile_qc.settings import QcSettings
from hemastream_services.tile_qc.state import CaseState

TubeMessage = TubeAcquired | EventChunk | CaseDeadline | TubeWithdrawn | RescoreRequested


@dataclass(frozen=True)
class CaseJoin:
    settings: QcSettings
    resources: Resources

    def handle(self, message: TubeMessage, state: CaseState | None) -> Outcome[CaseState]:
        before = self._with_samples(state or CaseState(case_id=message.case_id))
        if isinstance(message, CaseDeadline):
            if before.due_at != message.due_at:
                return Outcome()
            latest = {tube.sample for tube in before.tubes[-1:] if tube.sample}
            return self._report(before, before.waiting or latest, timed_out=True)
        if isinstance(message, TubeWithdrawn):
            return self._withdraw(before, message)
        if isinstance(message, RescoreRequested):
            return self._rescore(before, message.sample)
        if isinstance(message, EventChunk):
            after = self._with_chunk(before, message)
        else:
            after = self._with_tube(before, message)
        was, now = _tubes_to_score(before), _tubes_to_score(after)
        return self._report(after, {sample for sample in now if now[sample] != was.get(sample)})

    def with_chunks_stored(self, messages: Sequence[TubeMessage]) -> list[TubeMessage]:
        """Storing a batch's chunks together is quicker than `handle` storing each in turn."""
        chunks = {
            place: message
            for place, message in enumerate(messages)
            if isinstance(message, EventChunk) and not message.stored
        }
        ready = list(messages)
        if chunks:
            digests = self.resources.event_store.put_all([each.payload for each in chunks.values()])
            for (place, chunk), digest in zip(chunks.items(), digests, strict=True):
                ready[place] = chunk.model_copy(update={"payload": b"", "stored": digest})
        return ready

    def _withdraw(self, state: CaseState, request: TubeWithdrawn) -> Outcome[CaseState]:
        """The report that used the tube is replaced at once, even if the case is now incomplete."""
        tube = next((each for each in state.tubes if each.stored.id == request.tube_id), None)
        if tube is None or tube.sample is None:
            raise InputError("The tube to withdraw is no longer part of this case.")
        if state.is_withdrawn(tube) or state.withdrawn.get(request.tube_id) == request.at:
            return Outcome()
        withdrawn = state.withdrawn | {request.tube_id: max(request.at, tube.last_sent_at)}
        state = state.model_copy(update={"withdrawn": withdrawn})
        return self._report(state, {tube.sample}, timed_out=True)

    def _rescore(self, state: CaseState, sample: int) -> Outcome[CaseState]:
        if sample in state.scored_by or not self._select(state, sample).model:
            return Outcome()
        return self._report(state, {sample}, timed_out=True)

    def _with_samples(self, state: CaseState) -> CaseState:
        numbers = number_samples(((t, t.sample) for t in state.tubes), self.settings.join_days)
        tubes = tuple(
            tube if tube.sample else tube.model_copy(update={"sample": number})
            for tube, number in zip(state.tubes, numbers, strict=True)
        )
        return state.model_copy(update={"tubes": tubes})

    def _with_chunk(self, state: CaseState, chunk: EventChunk) -> CaseState:
        digest = chunk.stored or self.resources.event_store.put(chunk.payload)
        return state.model_copy(update={"chunks": state.chunks | {digest}})

    def _with_tube(self, state: CaseState, acquired: TubeAcquired) -> CaseState:
        if any(tube.stored.id == acquired.id for tube in state.tubes):
            tubes = tuple(_if_resent(tube, acquired) for tube in state.tubes)
            return state.model_copy(update={"tubes": tubes})
        stored = StoredTube(
            id=acquired.id, description=acquired.description, chunks=acquired.chunks
        )
        tube = ReceivedTube(
            stored=stored, patient=acquired.patient, received_at=acquired.received_at
        )
        added = {"tubes": (*state.tubes, tube), "patient": tube.patient or state.patient}
        state = self._with_samples(state.model_copy(update=added))
        return state.model_copy(update={"waiting": state.waiting | {state.tubes[-1].sample}})

    def _report(
        self, state: CaseState, samples: Set[int], *, timed_out: bool = False
    ) -> Outcome[CaseState]:
        """Report those of the samples that wait for no tube, or that have waited long enough."""
        reports: list[CaseChecked] = []
        waiting = set(state.waiting | samples)
        for sample in sorted(samples):
            selection = self._select(state, sample)
            if timed_out or self._waits_for_no_tube(state, sample, selection):
                waiting.remove(sample)
                if any(tube.sample == sample for tube in state.tubes):  # Or else it was erased.
                    revision = state.revision + len(reports) + 1
                    reports.append(self._check(state, sample, selection, revision))
        due_at = None
        if waiting and state.tubes:
            latest = max(tube.last_sent_at for tube in state.tubes)
            due_at = latest + timedelta(seconds=self.settings.case_timeout_seconds)
        revision = state.revision + len(reports)
        models = state.scored_by | {each.sample: each.model for each in reports}
        done = {
            "waiting": frozenset(waiting),
            "due_at": due_at,
            "revision": revision,
            "scored_by": {sample: model for sample, model in models.items() if model},
        }
        return Outcome(state.model_copy(update=done), reports)

    def _select(self, state: CaseState, sample: int) -> Selection:
        tubes = state.tubes_of(sample)
        whole = [tube for tube in tubes if state.is_whole(tube)]
        cut = len(tubes) - len(whole)
        problems = [f"The events of {cut} tube(s) did not all arrive."] if cut else []
        if withdrawn := sum(tube.sample == sample for tube in state.tubes) - len(tubes):
            problems.append(f"A reviewer withdrew {withdrawn} tube(s) from this case.")
        if not whole:
            patient = next((tube.patient for tube in reversed(tubes) if tube.patient), None)
            return Selection("incomplete", [], problems, patient)
        selection = select(whole, self.resources.models.flow_models())
        return replace(selection, problems=[*selection.problems, *problems])

    def _waits_for_no_tube(self, state: CaseState, sample: int, selection: Selection) -> bool:
        if selection.status != "incomplete":
            return True
        if not self.settings.screening_tube or len(selection.tubes) != 1:
            return False
        return self._check(state, sample, selection, state.revision + 1).status == "complete"

    def _check(
        self, state: CaseState, sample: int, selection: Selection, revision: int
    ) -> CaseChecked:
        tubes = [self.resources.load_tube(tube.stored) for tube in selection.tubes]
        prepared = selection.model.prepare(tubes) if selection.model else None
        received_at = max(tube.last_sent_at for tube in state.tubes if tube.sample == sample)
        case_id = case_id_of(sample, state.case_id)
        checked = check_case(case_id, sample, selection, prepared, revision, received_at)
        screening_tube = self.settings.screening_tube
        return completed_by_screening(checked, selection.model, prepared, tubes, screening_tube)


def deadline_of(state: CaseState, now: datetime) -> CaseDeadline:
    assert state.due_at
    return CaseDeadline(
        id=content_id("deadline", state.case_id, state.due_at),
        case_id=state.case_id,
        due_at=state.due_at,
        fired_at=now,
    )


def _if_resent(tube: ReceivedTube, acquired: TubeAcquired) -> ReceivedTube:
    """A message that is merely delivered twice has the same time of arrival."""
    if tube.stored.id == acquired.id and acquired.received_at > tube.last_sent_at:
        return tube.model_copy(update={"resent_at": acquired.received_at})
    return tube


def _tubes_to_score(state: CaseState) -> dict[int, set[str]]:
    """By sample: the ids of the whole tubes that no resent file has replaced."""
    samples = {tube.sample for tube in state.tubes if tube.sample and state.is_whole(tube)}
    return {
        sample: {
            tube.stored.id for tube in current_tubes(state.tubes_of(sample)) if state.is_whole(tube)
        }
        for sample in samples
    }
