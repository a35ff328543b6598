"""Applies a message to the orders that bear one number."""

from collections.abc import Sequence
from datetime import timedelta

from hemastream_schemas.base import content_id
from hemastream_schemas.orders import Order, OrderReceived
from hemastream_services.report_composer.orders.state import Entry

MOST_ORDERS = 32
"""Under one number. An accession with more tests than this keeps its flow orders."""
_MOST_SEEN = 16
_SAME_DRAW = timedelta(days=1)
_OF_THE_PATIENT = ("patient", "name", "born", "sex", "visit")
_OF_THE_SPECIMEN_TYPE = ("specimen_code", "specimen_type", "is_blood")


def apply(
    entries: Sequence[Entry], message: OrderReceived, keep_for: timedelta
) -> tuple[list[Entry], list[OrderReceived]]:
    """The entries afterwards, and the news for those of an order's numbers that it left out."""
    if any(message.id in each.seen for each in entries):
        return list(entries), []
    others, changed, relayed = [], [], []
    for entry in entries:
        if message.received_at - entry.received_at > keep_for or not _is_about(
            message, entry.order
        ):
            others.append(entry)
            continue
        changed.append(_updated(entry, message))
        if not message.relayed:
            relayed += _relays(entry, changed[-1], message)
    changed = changed or [_entry(message)]
    return _bounded([*others, *changed]), relayed


def _entry(message: OrderReceived) -> Entry:
    return Entry(
        order=message.order,
        stated_at=message.stated_at,
        first_received_at=message.received_at,
        received_at=message.received_at,
        seen=(message.id,),
    )


def _is_about(message: OrderReceived, known: Order) -> bool:
    """Numbers recur, between senders and over time, and one may serve several tests."""
    new = message.order
    for name in ("test_code", "specimen_number", "reference"):
        if _differ(getattr(new, name), getattr(known, name)):
            return False
    own = [
        (getattr(new, n), getattr(known, n))
        for n in ("reference", "placer_number", "filler_number")
    ]
    if stated_by_both := [pair for pair in own if all(pair)]:
        if _differ(*stated_by_both[0]):
            return False
    elif not set(new.numbers) & set(known.numbers):
        return False
    if new.patient and new.patient == known.patient:
        return message.action != "new" or not _are_other_draws(new, known)
    if new.sender != known.sender and not (new.reference and known.reference):
        return False
    is_correction = message.action == "changed" and not _are_other_draws(new, known)
    return is_correction or not _differ(new.patient, known.patient)


def _differ(one: object, other: object) -> bool:
    return bool(one and other and one != other)


def _are_other_draws(one: Order, other: Order) -> bool:
    if not (one.collected_at and other.collected_at):
        return False
    return abs(one.collected_at - other.collected_at) > _SAME_DRAW


def _updated(entry: Entry, message: OrderReceived) -> Entry:
    """A message that was overtaken only fills blanks."""
    times = [each for each in (entry.stated_at, message.stated_at) if each]
    is_late = len(times) > 1 and times[1] < times[0]
    older, newer = (message.order, entry.order) if is_late else (entry.order, message.order)
    changes = {
        "order": _merged(older, newer),
        "stated_at": max(times, default=None),
        "received_at": message.received_at,
        "seen": (*entry.seen, message.id)[-_MOST_SEEN:],
    }
    return entry.model_copy(update=changes)


def _merged(older: Order, newer: Order) -> Order:
    """A name belongs to its patient, so it never outlasts a change of patient."""
    changes = {name: value for name, value in newer if value}
    together = _OF_THE_PATIENT if _differ(older.patient, newer.patient) else ()
    for name in (*together, *(_OF_THE_SPECIMEN_TYPE if newer.specimen_type else ())):
        changes[name] = getattr(newer, name)
    if newer.patient and newer.test_code:  # Only the whole order, sent again, takes back its end.
        changes["cancelled"] = newer.cancelled
    return older.model_copy(update=changes)


def _relays(before: Entry, after: Entry, message: OrderReceived) -> list[OrderReceived]:
    """A cancellation may name only the placer's number, while the case goes by the accession.

    A number that is new to the order is told too, since the message may be only a part of it.
    """
    whole = {"order": after.order, "stated_at": after.stated_at, "relayed": True}
    told = set(message.order.addresses) & set(before.order.addresses)
    return [
        message.model_copy(update=whole | {"number": number, "id": _relay_id(message, after)})
        for number in dict.fromkeys((*before.order.addresses, *after.order.addresses))
        if number not in told and number != message.number
    ]


def _relay_id(message: OrderReceived, entry: Entry) -> str:
    return content_id("relayed", message.id, entry.order)


def _bounded(entries: list[Entry]) -> list[Entry]:
    if len(entries) <= MOST_ORDERS:
        return entries
    return sorted(entries, key=lambda each: each.order.is_flow)[-MOST_ORDERS:]
