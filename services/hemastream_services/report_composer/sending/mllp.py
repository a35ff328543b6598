"""Sends an ORU over MLLP, on a connection of its own, and waits for its acknowledgement."""

import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from hemastream.errors import InputError
from hemastream.flow.report.exports.oru import Parties, control_id, to_oru
from hemastream.labs.intake.hl7.syntax import Segment, parse_message
from hemastream.runtime.delivery.sender import DeliveryError, RefusedError
from hemastream_schemas.reports import Report
from hemastream_services.common.mllp import Deframer, framed
from hemastream_services.report_composer.receivers import Receiver

MAX_ANSWER_BYTES = 2**20


def send_oru(receiver: Receiver, facility: str, report: Report, pdf: bytes | None) -> None:
    message = to_oru(report, Parties(facility, receiver.application, receiver.facility), pdf)
    host, timeout = str(receiver.url.host).strip("[]"), receiver.timeout_seconds
    try:
        with ExitStack() as stack:
            line = stack.enter_context(socket.create_connection((host, receiver.url.port), timeout))
            if receiver.uses_tls:
                line = stack.enter_context(receiver.tls().wrap_socket(line, server_hostname=host))
            line.sendall(framed(message))
            if any(_accepts(answer, control_id(report)) for answer in _answers(line, timeout)):
                return
    except OSError as error:
        fault = type(error).__name__
        raise DeliveryError(f"The receiver gave no acknowledgement ({fault}).") from None
    raise DeliveryError("The receiver closed the connection without acknowledging this message.")


def _answers(line: socket.socket, seconds: float) -> Iterator[bytes]:
    frames, give_up_at, received = Deframer(), time.monotonic() + seconds, 0
    while data := line.recv(65536):
        yield from frames.feed(data)
        if (received := received + len(data)) > MAX_ANSWER_BYTES:
            raise DeliveryError("The receiver's answer is too large.")
        if (left := give_up_at - time.monotonic()) <= 0:
            raise TimeoutError
        line.settimeout(left)


def _accepts(answer: bytes, sent_id: str) -> bool:
    """An answer to another message says nothing of this one."""
    try:
        segments = parse_message(answer)
    except InputError:
        raise DeliveryError("The receiver's answer is not HL7.") from None
    for segment in segments:
        if segment.name == "MSA" and segment.text(2) == sent_id:
            if (code := segment.text(1)) in ("AE", "AR", "CE", "CR"):
                raise RefusedError(f"The receiver answered {code}.", _explanation(segments))
            return code in ("AA", "CA")
    return False


def _explanation(segments: Sequence[Segment]) -> str:
    said = [each.prose(3) for each in segments if each.name == "MSA"]
    for error in (each for each in segments if each.name == "ERR"):
        said += [error.text(3, 2), error.prose(7), error.prose(8)]
    return " ".join(dict.fromkeys(filter(None, said)))
