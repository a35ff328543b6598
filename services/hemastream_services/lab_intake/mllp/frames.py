"""Stores the messages of MLLP frames, and then answers them."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from hemastream.errors import InputError
from hemastream.labs.intake.hl7.identity import facility
from hemastream.labs.intake.hl7.reader import read_hl7
from hemastream.labs.intake.hl7.syntax import (
    MAX_MESSAGE_BYTES,
    Segment,
    parse_message,
    split_messages,
)
from hemastream.labs.intake.results.arrival import Arrival, Outcomes
from hemastream_services.common.mllp import framed
from hemastream_services.lab_intake.mllp.acknowledgements import (
    AckCode,
    Acknowledger,
    Receipt,
    batch_headers,
)
from hemastream_services.lab_intake.publisher import IntakePublisher, Reading

_INTERFACE = "mllp"
_HEADER_BYTES = 1024


def store_frames(publisher: IntakePublisher, frames: Sequence[bytes], enhanced: bool) -> bytes:
    """Commit the frames together. Returns the answers, framed."""
    readings: list[Reading] = []
    answers: list[bytes] = []
    for frame in frames:
        batch = batch_headers(frame[:_HEADER_BYTES])
        outcomes = [_read(publisher, message) for message in _messages(frame, bool(batch))]
        readings += [reading for reading, _ in outcomes]
        receipts = [receipt for _, receipt in outcomes]
        acknowledger = Acknowledger(frame, datetime.now(UTC), enhanced)
        # A sender expects one answer to a frame, even if it has run several messages together.
        answers += (
            [acknowledger.to_batch(batch, receipts)]
            if batch
            else acknowledger.to_message(receipts[0])
        )
    publisher.store(*readings)
    return b"".join(map(framed, answers))


def store_unfinished(publisher: IntakePublisher, start: bytes) -> None:
    reason = "The connection ended or stalled in the middle of a frame."
    publisher.outbox.publish(publisher.dead_letter(start, _INTERFACE, reason))


def _messages(frame: bytes, is_batch: bool) -> list[bytes]:
    # A frame past the limit was cut off, so its last value may be. It is refused whole.
    if len(frame) > MAX_MESSAGE_BYTES:
        return [frame]
    return [] if is_batch and b"MSH" not in frame else split_messages(frame)


def _read(publisher: IntakePublisher, message: bytes) -> tuple[Reading, Receipt]:
    header: Segment | None = None
    with suppress(InputError):
        # The header is read by itself, so that even a refusal names its message.
        header = parse_message(message[:_HEADER_BYTES])[0]
    kind = header.text(9) if header else ""
    sender = (facility(header) or header.text(3)) if header else ""

    def read(arrival: Arrival) -> Outcomes:
        if kind == "ORF":
            raise InputError("ORF answers a query that Hemastream never made: send ORU or OUL.")
        if kind == "ACK":  # Some senders acknowledge our application acknowledgement.
            with arrival.ledger.account(sender, 0) as account:
                account.record_part("message")
            return iter(())
        return read_hl7(parse_message(message), publisher.sites, arrival)

    reading = publisher.read(_INTERFACE, message, read, sender=sender)
    ack: AckCode = "A"
    if reading.error:
        ack = "R" if header is None or kind == "ORF" else "E"
    return reading, Receipt(header, ack, reading.refusal)
