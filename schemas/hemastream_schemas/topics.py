"""The topics, and the messages that each carries. A message type has exactly one topic."""

from dataclasses import dataclass

from hemastream_schemas.alerts import (
    Acknowledgement,
    Alert,
    AlertsMoved,
    DeliveryAttempted,
    EscalationDue,
    KnownLeukaemiaEnded,
    Notification,
)
from hemastream_schemas.base import Message
from hemastream_schemas.cases import CaseChecked, CaseDiagnosed
from hemastream_schemas.dead_letters import DeadLetter, DeadLetterSuperseded
from hemastream_schemas.deliveries import ReportDelivery
from hemastream_schemas.feeds import FeedSummary
from hemastream_schemas.merges import EventForwarded, Forwarded
from hemastream_schemas.orders import (
    CountFound,
    CountWanted,
    OrderedCase,
    OrderReceived,
    SampleSeen,
)
from hemastream_schemas.patients import PatientEvent
from hemastream_schemas.reports import CaseReviewed, Report
from hemastream_schemas.results import LabResult
from hemastream_schemas.scores import AdmissionScored
from hemastream_schemas.settings import SettingsInForce
from hemastream_schemas.tubes import (
    CaseDeadline,
    EventChunk,
    RescoreRequested,
    TubeAcquired,
    TubeWithdrawn,
)


@dataclass(frozen=True, eq=False)
class Topic:
    name: str
    description: str
    messages: tuple[type[Message], ...]
    max_bytes: int = 1_000_000
    """The default fits a broker with stock limits."""


FLOW_TUBES = Topic(
    "flow.tubes",
    "Each tube's description and events, keyed by case.",
    (TubeAcquired, EventChunk, CaseDeadline, TubeWithdrawn, RescoreRequested),
)
FLOW_QC = Topic("flow.qc", "Joined cases with their quality verdict.", (CaseChecked,))
FLOW_DIAGNOSES = Topic("flow.diagnoses", "The committee's diagnoses.", (CaseDiagnosed,))
FLOW_REVIEWS = Topic("flow.reviews", "Reviews, on their way to a report.", (CaseReviewed,))
FLOW_REPORTS = Topic("flow.reports", "Each revision of each report.", (Report,))
FLOW_DELIVERIES = Topic(
    "flow.deliveries", "Whether a report has reached a receiver.", (ReportDelivery,)
)
LAB_RESULTS = Topic(
    "lab.results", "Blood results, keyed by patient.", (LabResult, Forwarded, CountWanted)
)
LAB_ORDERS = Topic(
    "lab.orders",
    "Orders, and the samples and counts that they meet, keyed by number.",
    (OrderReceived, SampleSeen, CountFound),
)
FLOW_ORDERS = Topic("flow.orders", "Each case's order, on each change.", (OrderedCase,))
LAB_FEEDS = Topic("lab.feeds", "What each sender of results has delivered.", (FeedSummary,))
LAB_PATIENTS = Topic(
    "lab.patients", "Admissions, transfers, merges and coded diagnoses.", (PatientEvent,)
)
LAB_SCORES = Topic("lab.scores", "Each admission's score, on each change.", (AdmissionScored,))
LAB_ALERTS = Topic("lab.alerts", "Each revision of each alert.", (Alert,))
LAB_ALERT_EVENTS = Topic(
    "lab.alert-events",
    "Acknowledgements, timers and delivery receipts, on their way to an alert.",
    (
        Acknowledgement,
        EscalationDue,
        DeliveryAttempted,
        KnownLeukaemiaEnded,
        AlertsMoved,
        EventForwarded,
    ),
)
NOTIFICATIONS = Topic("notifications", "What outside channels are to be told.", (Notification,))
SETTINGS = Topic("settings", "The model, threshold and mode in force.", (SettingsInForce,))
DEAD_LETTERS = Topic(
    "dead-letters",
    "Input that could not be used, with its bytes and the reason.",
    (DeadLetter, DeadLetterSuperseded),
    max_bytes=2_000_000,
)

TOPICS = {
    topic.name: topic
    for topic in (
        FLOW_TUBES,
        FLOW_QC,
        FLOW_DIAGNOSES,
        FLOW_REVIEWS,
        FLOW_REPORTS,
        FLOW_ORDERS,
        FLOW_DELIVERIES,
        LAB_RESULTS,
        LAB_ORDERS,
        LAB_FEEDS,
        LAB_PATIENTS,
        LAB_SCORES,
        LAB_ALERTS,
        LAB_ALERT_EVENTS,
        NOTIFICATIONS,
        SETTINGS,
        DEAD_LETTERS,
    )
}
TOPIC_OF = {message: topic for topic in TOPICS.values() for message in topic.messages}
