"""A patient's details and events, whatever format they came in."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from hemastream.faults import Fault
from hemastream.labs.intake.accounting.ledger import Account, Fate
from hemastream.labs.intake.results.arrival import Arrival, Outcome
from hemastream.labs.intake.results.times import is_future
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.orders import OrderReceived
from hemastream_schemas.patients import MAX_DETAIL_CHARS, Happening, PatientDetails, PatientEvent

MAX_ID_LENGTH = 256


def stated_details(
    arrival: Arrival, born: datetime | None = None, **texts: str
) -> PatientDetails | None:
    """None if nothing is stated. Each text is cut to fit, since a detail must cost no result."""
    if not arrival.store_names:
        texts.pop("name", None)
    stated = {field: line for field, text in texts.items() if text and (line := one_line(text))}
    return PatientDetails(born=born and born.date(), **stated) if stated or born else None


def combined(older: PatientDetails | None, newer: PatientDetails | None) -> PatientDetails | None:
    return older.updated_by(newer) if older and newer else older or newer


def full_name(family: str, *given: str) -> str:
    return ", ".join(filter(None, (family, joined(*given))))


def joined(*texts: str) -> str:
    return " ".join(filter(None, texts))


def identifying(details: PatientDetails | None) -> list[str]:
    """The details that count in a result's id.

    Nearly every message has a site and a date of birth. Without them, a message that was stored
    before details were read keeps its id.
    """
    if details is None:
        return []
    texts = [details.name, details.ward, details.bed, details.requester, details.call_back]
    return texts if any(texts) else []


def is_overlong(patient: Patient, visit: str | None = None) -> bool:
    return max(len(patient.authority), len(patient.id), len(visit or "")) > MAX_ID_LENGTH


def patient_event(
    arrival: Arrival, patient: Patient, what: Happening, at: datetime | None, **stated: Any
) -> PatientEvent:
    """A time in the future would outrank every later event, so it counts as not stated."""
    fields = {"patient": patient, "what": what, "historical": arrival.historical, **stated}
    return PatientEvent(
        id=content_id("patient_event", fields, at),
        at=None if is_future(at, arrival.received_at) else at,
        received_at=arrival.received_at,
        **fields,
    )


def fate_by_events(outcomes: Sequence[Outcome], account: Account) -> Fate | None:
    """Of a message with no value that we need. Otherwise its values decide."""
    if not outcomes or account.fates.total() > account.fates["not_needed"]:
        return None
    if any(isinstance(outcome, PatientEvent | OrderReceived) for outcome in outcomes):
        return "used"
    return "no_patient" if all(isinstance(outcome, Fault) for outcome in outcomes) else None


def one_line(text: str) -> str:
    text = text[: 2 * MAX_DETAIL_CHARS]
    if not text.isprintable():
        text = "".join(char if char.isprintable() else " " for char in text)
    return " ".join(text.split())[:MAX_DETAIL_CHARS]
