"""Adds a result or an event to one record's history, and returns the scores that it changes."""

from collections.abc import Sequence
from datetime import datetime

from hemastream.labs.admissions.assessing import Assessor, Model
from hemastream.labs.admissions.history import History, worth_keeping
from hemastream.labs.admissions.publishing import Publisher
from hemastream.labs.admissions.reports import CLOCKS_DIFFER_BY, DAY, LabReport, split_into_reports
from hemastream.labs.admissions.specimens import gather_specimens
from hemastream.labs.admissions.stays import divide_into_stays
from hemastream.labs.admissions.upgrade import upgrade
from hemastream.labs.admissions.whereabouts import (
    Departure,
    Sighting,
    discharges,
    with_departures,
    with_sightings,
)
from hemastream_schemas.base import Patient
from hemastream_schemas.patients import PatientEvent
from hemastream_schemas.results import LabResult
from hemastream_schemas.scores import AdmissionScored

ADMISSION_GAP_DAYS = 14.0

Scored = tuple[History, list[AdmissionScored]]


def add_result(
    history: History,
    result: LabResult,
    model: Model,
    gap_days: float = ADMISSION_GAP_DAYS,
    *,
    inherited: bool = False,
) -> Scored:
    """The patient's new history and the scores that changed. A repeat returns `history` itself.

    An `inherited` result was sent under a former record's id.
    """
    reports = split_into_reports(result, history.arrivals + 1)
    fresh = list({each.id: each for each in reports if each.id not in history.known}.values())
    sightings = history.sightings
    if result.details:
        times = [each.collected for each in reports if each.collected is not None]
        if times or fresh:
            time = max(times, default=reports[0].received)
            sightings = with_sightings(sightings, [Sighting(time, result.details, inherited)])
    if not fresh and sightings == history.sightings:
        return history, []
    changes = {"arrivals": history.arrivals + 1, "sightings": sightings}
    history = upgraded(history, result.patient, model, gap_days).model_copy(update=changes)
    return rescore(history, fresh, result.patient, result.received_at, model, gap_days)


def add_event(
    history: History, event: PatientEvent, model: Model, gap_days: float, *, inherited: bool = False
) -> Scored:
    """Any event but a merge."""
    time = time_of(event).timestamp()
    sightings, departures = history.sightings, history.departures
    if event.details:
        sightings = with_sightings(sightings, [Sighting(time, event.details, inherited)])
    if event.what in ("discharged", "died", "undone"):
        departures = with_departures(departures, [Departure(time, event.what == "undone")])
    if (sightings, departures) == (history.sightings, history.departures):
        return history, []
    changes = {"sightings": sightings, "departures": departures}
    history = upgraded(history, event.patient, model, gap_days).model_copy(update=changes)
    return rescore(history, [], event.patient, event.received_at, model, gap_days)


def time_of(event: PatientEvent) -> datetime:
    """A time in the future would outrank every later event."""
    if event.at and (event.at - event.received_at).total_seconds() <= CLOCKS_DIFFER_BY:
        return event.at
    return event.received_at


def upgraded(history: History, patient: Patient, model: Model, gap_days: float) -> History:
    if history.format_version == 1 and history.reports:
        return upgrade(history, patient, model, gap_days * DAY)
    return history


def rescore(
    history: History,
    fresh: Sequence[LabReport],
    patient: Patient,
    received_at: datetime,
    model: Model,
    gap_days: float,
) -> Scored:
    publisher = assess_admissions(history, fresh, patient, received_at, model, gap_days)
    fresh_ids = [report.id for report in fresh]
    publisher.publish(set(fresh_ids))
    admissions, scores = publisher.admissions, publisher.scores
    if history.merge:
        scores = [score.model_copy(update={"unmerged": True}) for score in scores]
    urgencies = publisher.assessor.urgencies
    kept, reports = worth_keeping(list(admissions.values()))
    thinned = bool(history.unbroken) or len(reports) < len(history.reports) + len(fresh)
    changes = {
        "format_version": 2,
        "reports": tuple(reports),
        "known": history.known_with(fresh_ids),
        "unbroken": tuple(each.stay.span for each in kept if thinned and not each.stay.visit),
        "urgencies": urgencies,
        "estimated": tuple(key for key in history.estimated if key in urgencies),
        "published": {
            name: publisher.published[name] for name, each in admissions.items() if each in kept
        },
        "counts": publisher.assessor.past.left_without(reports),
        "revision": history.revision + len(scores),
        "never_alerted": history.never_alerted and all(score.never_alerted for score in scores),
    }
    return history.model_copy(update=changes), scores


def assess_admissions(
    history: History,
    fresh: Sequence[LabReport],
    patient: Patient,
    received_at: datetime,
    model: Model,
    gap_days: float,
) -> Publisher:
    gap = gap_days * DAY
    specimens = gather_specimens([*history.reports, *fresh])
    stays = divide_into_stays(specimens, gap, history.unbroken, discharges(history.departures))
    assessor = Assessor(model, history.urgencies, history.estimated, history.past())
    admissions = {each.stay.admission_id(patient): each for each in assessor.assess_all(stays)}
    return Publisher(patient, history, admissions, assessor, received_at, gap)
