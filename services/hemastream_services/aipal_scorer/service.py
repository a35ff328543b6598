"""The aipal-scorer stage."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from hemastream.errors import UnavailableError
from hemastream.labs.admissions import ADMISSION_GAP_DAYS, History, add_message
from hemastream.labs.admissions.assessing import Model
from hemastream.labs.admissions.day_count import Watch, answer_watches, with_watch
from hemastream.labs.admissions.merging import Incoming
from hemastream.labs.admissions.repeats import doubtful_repeats
from hemastream.labs.batching import BatchingModel
from hemastream.model_store import ModelStore
from hemastream.runtime.stages.service import Service
from hemastream.runtime.stages.stage import Outcome, Stage, State
from hemastream_schemas.base import Message
from hemastream_schemas.codec import encode
from hemastream_schemas.dead_letters import DeadLetter
from hemastream_schemas.merges import Forwarded
from hemastream_schemas.orders import CountWanted
from hemastream_schemas.results import LabResult
from hemastream_schemas.topics import LAB_RESULTS
from hemastream_services.aipal_scorer.settings import ScoringSettings
from hemastream_services.common.announcing import announce
from hemastream_services.common.resources import Resources

Input = Incoming | CountWanted

_NOTHING_YET = History()


class PatientResults(State):
    history: History
    watches: tuple[Watch, ...] = ()
    """The flow cases that follow this patient's blood count. Nearly always none."""


class Scorer:
    def __init__(self, settings: ScoringSettings, models: ModelStore) -> None:
        self._settings, self._models = settings, models
        self._for_site: dict[str, BatchingModel] = {}

    def handle(self, message: Input, state: PatientResults | None) -> Outcome[PatientResults]:
        return self.handle_with(self.model(), message, state)

    def handle_many(
        self, work: Sequence[tuple[Input, PatientResults | None]]
    ) -> list[Outcome[PatientResults]]:
        """One message each of several patients, with one call to the model for all of them."""
        model = self.model()
        tasks = [partial(self.handle_with, model, message, state) for message, state in work]
        return model.run_together(tasks)

    def handle_with(
        self, model: Model, message: Input, state: PatientResults | None
    ) -> Outcome[PatientResults]:
        before = state.history if state else _NOTHING_YET
        watches = state.watches if state else ()
        if isinstance(message, CountWanted):
            return _watched(message, before, with_watch(watches, message))
        gap_days = self._settings.admission_gap_days or ADMISSION_GAP_DAYS
        history, sent = add_message(before, message, model, gap_days)
        if history is before:
            return Outcome(messages=tuple(sent or _doubts(before, message)))
        if watches:
            return _watched(message, history, watches, sent)
        return Outcome(PatientResults(patient=message.patient, history=history), sent)

    def model(self) -> BatchingModel:
        """The one in use just now, with the site's settings."""
        in_use = self._models.lab_model()
        if in_use.hash not in self._for_site:
            self._for_site = {in_use.hash: BatchingModel.like(self._settings.applied_to(in_use))}
        return self._for_site[in_use.hash]

    def in_force(self) -> dict[str, str]:
        model = self.model()
        return {
            "lab model": model.file_hash[:12],
            "alert_threshold": f"{model.thresholds.alert:g}",
            "rules": model.rulebook.hash[:12],
        }


def _doubts(history: History, message: Incoming) -> list[DeadLetter]:
    """It is not raised as an error, since a flood of resends must not stop the stage."""
    result = message.content if isinstance(message, Forwarded) else message
    if not (isinstance(result, LabResult) and (analytes := doubtful_repeats(history, result))):
        return []
    reason = (
        f"It repeats an earlier version of {', '.join(analytes)} and has no issue time (OBR-22), "
        "so it was taken for a resend. Look the result up in the laboratory system. If this "
        "version is the true one, have it sent as a correction with an issue time."
    )
    letter = DeadLetter.of(
        encode(message),
        stage="aipal-scorer",
        reason=reason,
        failed_at=message.received_at,
        topic=LAB_RESULTS.name,
        subject=message.key,
    )
    return [letter]


def _watched(
    message: Input,
    history: History,
    watches: tuple[Watch, ...],
    sent: Sequence[Message] = (),
) -> Outcome[PatientResults]:
    """A watch that moves to another record goes after the results that it is about."""
    watches, answers = answer_watches(watches, history, message.received_at)
    state = PatientResults(patient=message.patient, history=history, watches=watches)
    return Outcome(state, [*sent, *answers])


def build(settings: ScoringSettings, resources: Resources) -> Service:
    scorer = Scorer(settings, resources.models)
    # The first patient should not wait for the model to load. The stage reports one that won't.
    with suppress(UnavailableError):
        scorer.model().assess({})
    stage = Stage(scorer.handle, PatientResults, check=scorer.model, handle_many=scorer.handle_many)
    return Service(
        {"aipal-scorer": stage},
        {"announce-scoring": partial(announce, resources.outbox, scorer.in_force)},
    )
