"""The scorer and the alert feed, joined by their topics, with their states in memory."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from hemastream.labs.alert_statistics import Call
from hemastream.labs.model import LabModel
from hemastream.model_store import ModelStore
from hemastream.runtime.stages.stage import Outcome, State
from hemastream_schemas.alerts import Acknowledgement, Alert
from hemastream_schemas.base import Message, content_id
from hemastream_schemas.scores import AdmissionScored
from hemastream_schemas.topics import TOPIC_OF
from hemastream_services.aipal_scorer.service import Scorer
from hemastream_services.alert_feed.alerts.lifecycle import Lifecycle
from hemastream_services.alert_feed.alerts.stage import AlertFeed
from hemastream_services.alert_feed.policy import Policy
from hemastream_services.app.catalogue import ROUTES
from hemastream_services.app.replay.model import NotingModel, ReplayModel
from hemastream_services.app.settings import Settings

_SCORER, _FEED = "aipal-scorer", "alert-feed"
_ROUTES = [route for route in ROUTES if route.stage in (_SCORER, _FEED)]
_CONSUMERS = {
    kind: [route.stage for route in _ROUTES if topic in route.consumes]
    for kind, topic in TOPIC_OF.items()
}
_Handlers = Mapping[str, Callable[[Any, Any], Outcome[Any]]]


class Progress(NamedTuple):
    """One patient's replay, after the first `handled` of their messages."""

    messages: Sequence[Message]
    handled: int = 0
    states: Mapping[tuple[str, str], State] = {}
    calls: tuple[Call, ...] = ()
    admissions: frozenset[str] = frozenset()


class Replayed(NamedTuple):
    end: Progress
    assessed: list[Mapping[str, float]]
    """All that the model was asked about."""
    asked_after: list[Progress]
    """For each of those, how things stood before the message that made it ask."""


class Stages:
    """No notifier is among them, so nothing can be sent."""

    def __init__(self, settings: Settings, model: LabModel) -> None:
        self.model = ReplayModel.like(model)
        self._scorer = Scorer(settings.scoring, ModelStore(settings.models_dir))
        policy = Policy(settings.alerts.model_copy(update={"mode": "live"}))
        self._feed = AlertFeed(Lifecycle(policy))

    def replay(self, patients: Iterable[Progress]) -> list[Replayed]:
        """The rest of each patient's messages."""
        return self.model.run_together([partial(self._replay_one, each) for each in patients])

    def _replay_one(self, progress: Progress) -> Replayed:
        model = NotingModel(self.model)
        handlers: _Handlers = {
            _SCORER: partial(self._scorer.handle_with, model),
            _FEED: self._feed.handle,
        }
        asked_after: list[Progress] = []
        while progress.handled < len(progress.messages):
            before, progress = progress, _after_next_message(progress, handlers)
            asked_after += [before] * (len(model.assessed) - len(asked_after))
        return Replayed(progress, model.assessed, asked_after)


def _after_next_message(before: Progress, handlers: _Handlers) -> Progress:
    """And after all that follows from it. Each page is acknowledged at once."""
    states, calls, admissions = dict(before.states), before.calls, before.admissions
    waiting = deque([before.messages[before.handled]])
    while waiting:
        message = waiting.popleft()
        for stage in _CONSUMERS[type(message)]:
            outcome = handlers[stage](message, states.get(place := (stage, message.key)))
            if outcome.state is not None:
                states[place] = outcome.state
            waiting += outcome.messages
        if isinstance(message, AdmissionScored):
            void = {*message.replaces, *([message.admission_id] if message.merged_into else [])}
            admissions = (admissions | {message.admission_id}) - void
        elif isinstance(message, Alert) and (call := Call.of(message)):
            calls += (call,)
            if call.is_due:
                waiting.append(_acknowledgement(message, call))
    return Progress(before.messages, before.handled + 1, states, calls, admissions)


def _acknowledgement(alert: Alert, call: Call) -> Acknowledgement:
    return Acknowledgement(
        id=content_id("replayed acknowledgement", alert.id),
        alert_id=alert.alert_id,
        patient=alert.patient,
        seen_revision=alert.revision,
        by="replay",
        outcome="under_review",
        at=call.at,
    )
