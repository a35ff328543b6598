"""From any supported file to results. The content decides the format, not the name."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from hemastream.errors import InputError
from hemastream.faults import Fault, FaultReason
from hemastream.labs.intake.accounting.ledger import Ledger
from hemastream.labs.intake.fhir.bundle import is_json, parse_json
from hemastream.labs.intake.fhir.reader import read_fhir
from hemastream.labs.intake.hl7.reader import read_hl7
from hemastream.labs.intake.hl7.syntax import (
    ASTM_REFUSAL,
    is_astm,
    is_hl7,
    parse_message,
    split_messages,
)
from hemastream.labs.intake.results.arrival import Arrival, Outcome, Outcomes
from hemastream.labs.intake.tables.patient_rows import read_patient_rows
from hemastream.labs.intake.tables.result_rows import read_result_rows
from hemastream.labs.intake.tables.rows import has_row_per_result
from hemastream.labs.intake.vocabulary.site import NO_SITES, Site, Sites, site_for
from hemastream.labs.intake.vocabulary.spellings import is_known_heading
from hemastream.tables import Table, read_table
from hemastream.tables.reading import read_bytes
from hemastream.tables.workbook import is_workbook
from hemastream_schemas.orders import OrderReceived
from hemastream_schemas.patients import PatientEvent
from hemastream_schemas.results import LabResult


@dataclass
class Delivery:
    results: list[LabResult] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    ledger: Ledger = field(default_factory=Ledger)
    """What became of each message, row and value."""
    events: list[PatientEvent] = field(default_factory=list)
    orders: list[OrderReceived] = field(default_factory=list)
    """Each stands once under each of its numbers."""

    @classmethod
    def of(cls, outcomes: Iterable[Outcome], ledger: Ledger | None = None) -> "Delivery":
        delivery = cls(ledger=ledger or Ledger())
        for outcome in outcomes:
            if isinstance(outcome, LabResult):
                delivery.results.append(outcome)
            elif isinstance(outcome, PatientEvent):
                delivery.events.append(outcome)
            elif isinstance(outcome, OrderReceived):
                delivery.orders.append(outcome)
            else:
                delivery.faults.append(str(outcome))
        return delivery


def stream_results(
    source: Path | bytes, sites: Sites, arrival: Arrival, origin: str = ""
) -> Outcomes:
    """Results, events and faults one by one. Raises `InputError` if the whole file is unreadable.

    `origin` names the site, unless an HL7 header names another.
    """
    opened = open_source(source, sites, arrival, origin)
    if isinstance(opened, Table):
        return read_patient_rows(opened, site_for(sites, origin), arrival, origin)
    return opened


def read_results(
    source: Path | bytes,
    sites: Sites = NO_SITES,
    *,
    origin: str = "",
    received_at: datetime | None = None,
) -> Delivery:
    """All the results in a table, HL7 messages or FHIR JSON."""
    arrival = Arrival(received_at or datetime.now(UTC))
    return Delivery.of(stream_results(source, sites, arrival, origin), arrival.ledger)


def may_be_unfinished(data: bytes) -> bool:
    """Whether it is text that stops within a line. JSON and workbooks fail to parse instead."""
    ends_line = data.rstrip(b"\0\x1a").endswith((b"\n", b"\r", b"\x1c"))
    return not (ends_line or is_json(data) or is_workbook(data))


def read_cells(source: Path | bytes, site: Site) -> Table:
    def is_known(text: str) -> bool:
        return is_known_heading(text) or text.casefold() in site.codes

    return read_table(source, is_known)


def open_source(
    source: Path | bytes, sites: Sites, arrival: Arrival, origin: str
) -> Table | Outcomes:
    """The cells of a table with one row per patient, or else the results and faults."""
    data, site = read_bytes(source), site_for(sites, origin)
    if is_hl7(data):
        return read_messages(split_messages(data), sites, arrival, origin)
    if is_astm(data):
        raise InputError(ASTM_REFUSAL)
    if is_json(data):
        return read_fhir(parse_json(data), site, arrival, origin)
    cells = read_cells(data, site)
    if has_row_per_result(cells):
        return read_result_rows(cells, site, arrival, origin)
    return cells


def read_messages(
    messages: list[bytes], sites: Sites, arrival: Arrival, origin: str = ""
) -> Outcomes:
    """HL7 messages, of which a bad one spares the others."""

    def read(place: int) -> Outcomes:
        message, segments = messages[place], None
        try:
            segments = parse_message(message)
            yield from read_hl7(segments, sites, arrival, origin)
        except InputError as error:
            if segments is None:
                with arrival.ledger.account(origin, message.count(b"OBX|")) as account:
                    account.record_part("message", "unreadable")
            yield Fault(f"Message {place + 1}", FaultReason.UNREADABLE_MESSAGE, str(error))

    return arrival.read_each(read, range(len(messages)))
