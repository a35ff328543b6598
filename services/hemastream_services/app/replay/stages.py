"""The scorer and the alert feed, joined by their topics, with their states in memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from hemastream.labs.alert_statistics import Call
from hemastream.labs.model import LabModel
from hemastream.model_store import ModelStore
from hemastream.runtime.stages.stage import Outcome, State
from hemastream_schemas.alerts import Acknowledgement, Alert
from hemastream_schemas.base import Message, content_id
from hemastream_schemas.scores import AdmissionScored
from hemastream_schemas.topics import TOPIC_OF, TOPICS
from hemastream_services.aipal_scorer.service import Scorer
from hemastream_services.alert_feed.alerts.lifecycle import Lifecycle
from hemastream_services.alert_feed.alerts.stage import AlertFeed
from hemastream_services.alert_feed.policy import Policy
from hemastream_services.app.catalogue import ROUTES
from hemastream_services.app.replay.batching import BatchingModel, Finished
from hemastream_services.app.settings import Settings


class Replayed(NamedTuple):
    """One patient's part in the statistics."""

    calls: list[Call]
    admissions: int


class _FixedScorer(Scorer):
    """It keeps to one model, whichever is in use."""

    def __init__(self, settings: Settings, model: LabModel) -> None:
        super().__init__(settings.scoring, ModelStore(settings.models_dir))
        self._fixed = model

    def model(self) -> LabModel:
        return self._fixed


class Stages:
    """No notifier is among them, so nothing can be sent."""

    def __init__(self, settings: Settings, model: LabModel) -> None:
        self.model = BatchingModel.like(model)
        policy = Policy(settings.alerts.model_copy(update={"mode": "live"}))
        self._handlers: dict[str, Callable[[Any, Any], Outcome[Any]]] = {
            "aipal-scorer": _FixedScorer(settings, self.model).handle,
            "alert-feed": AlertFeed(Lifecycle(policy)).handle,
        }
        ours = [route for route in ROUTES if route.stage in self._handlers]
        self._consumers = {
            topic: [route.stage for route in ours if topic in route.consumes]
            for topic in TOPICS.values()
        }

    def replay(self, patients: Iterable[Sequence[Message]]) -> list[Finished[Replayed]]:
        return self.model.run_together([partial(self._replay_one, each) for each in patients])

    def _replay_one(self, messages: Iterable[Message]) -> Replayed:
        """One patient's messages, in time order. Each page is acknowledged at once."""
        states: dict[tuple[str, str], State] = {}
        calls: list[Call] = []
        admissions: set[str] = set()
        for message in messages:
            waiting = deque([message])
            for sent in self._drain(waiting, states):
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
        return Replayed(calls, len(admissions))

    def _drain(
        self, waiting: deque[Message], states: dict[tuple[str, str], State]
    ) -> Iterator[Message]:
        while waiting:
            message = waiting.popleft()
            key = message.key
            for stage in self._consumers[TOPIC_OF[type(message)]]:
                outcome = self._handlers[stage](message, states.get((stage, key)))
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
