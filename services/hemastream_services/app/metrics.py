"""Clinical metrics, counted from the messages that a service has committed.

Results imported from the past are left out, so that an import looks like neither drift nor delay.
"""

import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import singledispatch
from typing import TypeVar, get_args

import structlog
from prometheus_client import Counter, Gauge, Histogram

from hemastream.runtime.process.logs import describe_safely
from hemastream.runtime.storage.outbox import Envelope
from hemastream_schemas.alerts import Alert, AlertEvent
from hemastream_schemas.assessments import Action
from hemastream_schemas.cases import CaseChecked, CaseDiagnosed, CaseStatus
from hemastream_schemas.diagnoses import Trust
from hemastream_schemas.reports import Report
from hemastream_schemas.results import LabResult
from hemastream_schemas.scores import AdmissionScored
from hemastream_schemas.tubes import TubeAcquired

LATENCY_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600)
MAX_INSTRUMENTS = 20
MAX_INSTRUMENT_CHARS = 60
WATCHED_VALUES = (
    "age",
    "WBC_G_L",
    "MCV_fL",
    "MCHC_g_L",
    "Platelets_G_L",
    "ANC_G_L",
    "Lymphocytes_G_L",
    "Monocytes_G_L",
    "PT_percent",
    "Fibrinogen_g_L",
    "LDH_UI_L",
)

Label = TypeVar("Label", bound=str)
log = structlog.get_logger()


def _counters(
    name: str, meaning: str, label: str, values: Sequence[Label]
) -> Mapping[Label, Counter]:
    """Each starts at zero, because `increase()` misses an event that begins a series."""
    family = Counter(name, meaning, [label])
    return {value: family.labels(value) for value in values}


def _latency(name: str, meaning: str) -> Histogram:
    return Histogram(name, meaning, buckets=LATENCY_SECONDS)


LAST_TUBE = Gauge(
    "hemastream_last_tube_timestamp_seconds",
    "When an instrument's latest file was found.",
    ["instrument"],
    multiprocess_mode="max",
)
CHECKED = Counter("hemastream_checked_cases", "Cases checked for quality.", ["instrument"])
ATYPICAL = Counter("hemastream_atypical_cases", "Cases found atypical.", ["instrument"])
DIAGNOSES = _counters("hemastream_diagnoses", "Diagnoses made.", "trust", get_args(Trust))
REPORTS = _counters("hemastream_reports", "Reports written.", "status", get_args(CaseStatus))
FILE_TO_REPORT = _latency(
    "hemastream_file_to_report_seconds", "From finding a complete case's last file to its report."
)

LAST_RESULT = Gauge(
    "hemastream_last_result_timestamp_seconds",
    "When the latest blood result arrived; 0 if this process has seen none.",
    multiprocess_mode="max",
)
RESULTS = Counter("hemastream_lab_results", "Blood results taken in.")
LEFT_OUT = Counter("hemastream_left_out_values", "Values in those results that were unusable.")
SCORES = _counters("hemastream_scores", "Scores of admissions.", "action", get_args(Action))
OUTLIERS = Counter("hemastream_outliers", "Scores outside what the model was trained on.")
MISSING = _counters(
    "hemastream_missing_values", "Scores made without a value.", "analyte", WATCHED_VALUES
)
ALERT_EVENTS = _counters(
    "hemastream_alert_events",
    "What happened to alerts.",
    "event",
    get_args(AlertEvent.model_fields["what"].annotation),
)
RESULT_TO_SCORE = _latency(
    "hemastream_result_to_score_seconds", "From a result's arrival to its admission's score."
)
RESULT_TO_ALERT = _latency(
    "hemastream_result_to_alert_seconds", "From a result's arrival to its alert, new or updated."
)

_instruments: set[str] = set()


def observe(envelopes: Sequence[Envelope]) -> None:
    """Called after each commit that published something, and so it must never raise."""
    try:
        for envelope in envelopes:
            if not getattr(envelope.message, "historical", False):
                _count(envelope.message)
    except Exception as error:
        log.error("metrics not counted", error=describe_safely(error))


@singledispatch
def _count(message: object) -> None:
    """Most kinds of message have no clinical metric."""


@_count.register
def _count_tube(tube: TubeAcquired) -> None:
    LAST_TUBE.labels(_label(tube.description.instrument)).set(tube.received_at.timestamp())


@_count.register
def _count_check(case: CaseChecked) -> None:
    if case.quality:
        for instrument in {_label(tube.description.instrument) for tube in case.tubes}:
            CHECKED.labels(instrument).inc()
            ATYPICAL.labels(instrument).inc(case.quality.atypical)


@_count.register
def _count_diagnosis(case: CaseDiagnosed) -> None:
    if case.diagnosis:
        DIAGNOSES[case.diagnosis.trust].inc()


@_count.register
def _count_report(report: Report) -> None:
    REPORTS[report.status].inc()
    # The others may have waited for a tube that never came, for an order or for a person.
    if report.status == "complete" and report.based_on is None and not report.order_changed:
        FILE_TO_REPORT.observe(_seconds_since(report.received_at))


@_count.register
def _count_result(result: LabResult) -> None:
    RESULTS.inc()
    LAST_RESULT.set(result.received_at.timestamp())
    if result.left_out:
        LEFT_OUT.inc(len(result.left_out))


@_count.register
def _count_score(score: AdmissionScored) -> None:
    SCORES[score.assessment.action].inc()
    RESULT_TO_SCORE.observe(_seconds_since(score.received_at))
    if score.assessment.outlier:
        OUTLIERS.inc()
    for analyte in MISSING.keys() - score.assessment.values.keys():
        MISSING[analyte].inc()


@_count.register
def _count_alert(alert: Alert) -> None:
    for event in alert.events:
        ALERT_EVENTS[event.what].inc()
        # An update may be what turns a request for coagulation tests into an APL alert.
        # For both, `at` is when the result arrived, since a stage reads no clock.
        if event.what in ("raised", "updated"):
            RESULT_TO_ALERT.observe(_seconds_since(event.at))


def _label(instrument: str) -> str:
    """The name comes from a file, which must not be able to create series without end."""
    name = instrument.strip()[:MAX_INSTRUMENT_CHARS] or "unnamed"
    if len(_instruments) < MAX_INSTRUMENTS:
        _instruments.add(name)
    return name if name in _instruments else "other"


def _seconds_since(moment: datetime) -> float:
    """Never negative, though the moment may come from another machine's clock."""
    return max(0.0, time.time() - moment.timestamp())
