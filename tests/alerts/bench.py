"""The alert-feed stage with no runner around it."""

from hemastream.labs.admissions import History, add_result
from hemastream_schemas.alerts import Acknowledgement, Alert, Notification
from hemastream_schemas.base import content_id
from hemastream_schemas.scores import AdmissionScored
from hemastream_services.alert_feed.alerts.lifecycle import Lifecycle
from hemastream_services.alert_feed.alerts.stage import AlertFeed, escalation_due
from hemastream_services.alert_feed.alerts.state import PatientAlerts
from hemastream_services.alert_feed.policy import Policy
from hemastream_services.alert_feed.settings import AlertSettings
from tests.admissions.ward import PATIENT, Rules, assessment, at

# Nothing is sent from here: the stage only counts the addresses.
GROUPS = {"apprise_urls": "unused", "escalation_urls": "unused"}


def score(revision, action, admission="A", minute=0, **fields):
    return AdmissionScored(
        id=content_id(admission, revision),
        admission_id=admission,
        patient=PATIENT,
        revision=revision,
        assessment=assessment(action, {"Platelets_G_L": 20 + revision}),
        received_at=at(minute / 60),
        **fields,
    )


def scores_of(results):
    history = History()
    for result in results:
        history, scores = add_result(history, result, Rules())
        yield from scores


def acknowledgement(alert, by="haematologist-on-call", **fields):
    return Acknowledgement(
        id=content_id(alert.alert_id, alert.revision, by, fields),
        alert_id=alert.alert_id,
        patient=alert.patient,
        seen_revision=alert.revision,
        by=by,
        at=at(0.1),
        **fields,
    )


class Bench:
    def __init__(self, **settings):
        self._feed = AlertFeed(Lifecycle(Policy(AlertSettings(**GROUPS | settings))))
        self.state = None
        self.alerts = {}
        self.sent = []

    @property
    def alert(self):
        (only,) = self.alerts.values()
        return only

    def give(self, *messages):
        """Returns who was told what."""
        self.sent = []
        for message in messages:
            outcome = self._feed.handle(message, self.state)
            if outcome.state:
                self.state = PatientAlerts.model_validate_json(outcome.state.model_dump_json())
            self.sent += outcome.messages
        self.alerts |= {each.alert_id: each for each in self.sent if isinstance(each, Alert)}
        return [(each.channel, each.reason) for each in self.sent if isinstance(each, Notification)]

    def at_minute(self, minute):
        return self.give(escalation_due(self.state, at(minute / 60)))
