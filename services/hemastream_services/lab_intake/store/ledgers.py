"""Each delivery's ledger, kept from the commit of its results until it is added to its feed."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, select

from hemastream.labs.intake.accounting.ledger import Ledger, Line, Part
from hemastream_services.lab_intake.store.tables import deliveries

_FORMAT_VERSION = 1
_APPEND = deliveries.insert()


class DeliveryLedger(NamedTuple):
    interface: str
    at: datetime
    ledger: Ledger


def append(connection: Connection, entries: Sequence[DeliveryLedger]) -> None:
    rows = [{"value": _encode(each)} for each in entries if each.ledger.values or each.ledger.parts]
    if rows:
        connection.execute(_APPEND, rows)


def oldest(connection: Connection, limit: int) -> dict[int, DeliveryLedger]:
    rows = connection.execute(select(deliveries).order_by(deliveries.c.position).limit(limit))
    return {position: _decode(value) for position, value in rows}


def remove(connection: Connection, positions: Sequence[int]) -> None:
    connection.execute(deliveries.delete().where(deliveries.c.position.in_(positions)))


def _encode(entry: DeliveryLedger) -> bytes:
    return orjson.dumps(
        {
            "format_version": _FORMAT_VERSION,
            "interface": entry.interface,
            "at": entry.at,
            "values": [(*line, count) for line, count in entry.ledger.values.items()],
            "parts": [(*part, count) for part, count in entry.ledger.parts.items()],
        }
    )


def _decode(value: bytes) -> DeliveryLedger:
    stored = orjson.loads(value)
    ledger = Ledger(
        values=Counter({Line(*line): count for *line, count in stored["values"]}),
        parts=Counter({Part(*part): count for *part, count in stored["parts"]}),
    )
    return DeliveryLedger(stored["interface"], datetime.fromisoformat(stored["at"]), ledger)
