"""The scorer and the alert feed, joined by their topics, with their states in memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from hemastream.labs.alert_statistics import Call
from hemastream.labs.batching import BatchingModel
from hemastream.labs.model import LabModel
from hemastream.model_store import ModelStore
from hemastream.runtime.stages.stage import Outcome, State
from hemastream_schemas.alerts import Acknowledgement, Alert
from hemastream_schemas.assessments import Assessment
from hemastream_schemas.base import Message, content_id
from hemastream_schemas.scores import AdmissionScored
from hemastream_schemas.topics import TOPIC_OF, TOPICS
from hemastream_services.aipal_scorer.service import Scorer
from hemastream_services.alert_feed.alerts.lifecycle import Lifecycle
from hemastream_services.alert_feed.alerts.stage import AlertFeed
from hemastream_services.alert_feed.policy import Policy
from hemastream_services.app.catalogue import ROUTES
from hemastream_services.app.settings import Settings

_SCORER, _FEED = "aipal-scorer", "alert-feed"
_Handlers = Mapping[str, Callable[[Any, Any], Outcome[Any]]]


class Replayed(NamedTuple):
    """One patient's part in the statistics."""

    calls: list[Call]
    admissions: int
    assessed: list[Mapping[str, float]]
    """All that the model was asked about."""


class _NotingModel:
    """Notes all that it is asked about."""

    def __init__(self, model: LabModel) -> None:
        self._model, self.hash, self.in_context = model, model.hash, model.in_context
        self.assessed: list[Mapping[str, float]] = []

    def assess(self, values: Mapping[str, float]) -> Assessment:
        self.assessed.append(values)
        return self._model.assess(values)


class Stages:
    """No notifier is among them, so nothing can be sent."""

    def __init__(self, settings: Settings, model: LabModel) -> None:
        self.model = BatchingModel.like(model)
        policy = Policy(settings.alerts.model_copy(update={"mode": "live"}))
        self._scorer = Scorer(settings.scoring, ModelStore(settings.models_dir))
        self._feed = AlertFeed(Lifecycle(policy))
        ours = [route for route in ROUTES if route.stage in (_SCORER, _FEED)]
        self._consumers = {
            topic: [route.stage for route in ours if topic in route.consumes]
            for topic in TOPICS.values()
        }

    def replay(self, patients: Iterable[Sequence[Message]]) -> list[Replayed]:
        return self.model.run_together([partial(self._replay_one, each) for each in patients])

    def _replay_one(self, messages: Iterable[Message]) -> Replayed:
        """One patient's messages, in time order. Each page is acknowledged at once."""
        model = _NotingModel(self.model)
        handlers: _Handlers = {
            _SCORER: partial(self._scorer.handle_with, model),
            _FEED: self._feed.handle,
        }
        states: dict[tuple[str, str], State] = {}
        calls: list[Call] = []
        admissions: set[str] = set()
        for message in messages:
            waiting = deque([message])
            for sent in self._drain(waiting, handlers, states):
                if isinstance(sent, AdmissionScored):
                    admissions.add(sent.admission_id)
                    admissions -= {
                        *sent.replaces,
                        *([sent.admission_id] if sent.merged_into else []),
                    }
                elif isinstance(sent, Alert) and (call := Call.of(sent)):
                    calls.append(call)
                    if call.is_due:
                        waiting.append(_acknowledgement(sent, call))
        return Replayed(calls, len(admissions), model.assessed)

    def _drain(
        self, waiting: deque[Message], handlers: _Handlers, states: dict[tuple[str, str], State]
    ) -> Iterator[Message]:
        while waiting:
            message = waiting.popleft()
            key = message.key
            for stage in self._consumers[TOPIC_OF[type(message)]]:
                outcome = handlers[stage](message, states.get((stage, key)))
                if outcome.state is not None:
                    states[stage, key] = outcome.state
                waiting += outcome.messages
            yield message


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
