"""HL7 v2 over MLLP. A message is acknowledged only once it is on disk."""

import asyncio
import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from ipaddress import ip_address

import structlog

from hemastream.errors import InputError
from hemastream.labs.intake.files import read_messages
from hemastream.labs.intake.hl7 import UNSOLICITED_TYPES, read_hl7
from hemastream.labs.intake.hl7_syntax import (
    MAX_MESSAGE_BYTES,
    Segment,
    Verdict,
    acknowledgement,
    parse_message,
    split_messages,
)
from hemastream.runtime.faults import is_passing, reason_for
from hemastream.runtime.http import listen
from hemastream.runtime.logs import describe_safely
from hemastream.runtime.loops import Loop
from hemastream_schemas.base import Message
from hemastream_services.lab_intake.desk import Desk
from hemastream_services.lab_intake.mllp_frames import Deframer, framed
from hemastream_services.lab_intake.settings import IntakeSettings

MAX_CONNECTIONS = 64
STALL_SECONDS = 60
"""For a handshake, the rest of a frame, or taking an answer. An idle connection may stay."""
_READ_BYTES = 2**16
_HEADER_BYTES = 1024
_SOURCE = "mllp"

log = structlog.get_logger()


@dataclass(frozen=True)
class MllpServer:
    desk: Desk
    settings: IntakeSettings
    _connections: set[asyncio.Task[None]] = field(default_factory=set)

    def run(self, loop: Loop) -> None:
        with listen(self.settings.mllp_host, self.settings.mllp_port) as listener:
            listener.setblocking(False)
            asyncio.run(self._accept_senders(loop, listener, self._tls()))

    def _tls(self) -> ssl.SSLContext | None:
        settings = self.settings
        if settings.tls_certificate is None:
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(settings.tls_certificate, settings.tls_private_key)
        if settings.mllp_client_ca:
            context.load_verify_locations(settings.mllp_client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    async def _accept_senders(
        self, loop: Loop, listener: socket.socket, tls: ssl.SSLContext | None
    ) -> None:
        def admit(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            if refusal := self._refusal(writer.get_extra_info("peername")[0]):
                log.warning("MLLP connection refused", reason=refusal)
                writer.transport.abort()
                return
            if tls:
                # The handshake's first bytes must not be read as a message.
                writer.transport.pause_reading()  # type: ignore[attr-defined]
            task = asyncio.create_task(self._converse(reader, writer, tls))
            self._connections.add(task)
            task.add_done_callback(self._connections.discard)

        server = await asyncio.start_server(admit, sock=listener)
        while loop.running():
            await asyncio.sleep(0.1)
        server.close()

    def _refusal(self, address: str) -> str:
        if not any(ip_address(address) in net for net in self.settings.mllp_allowed_senders):
            return f"{address} is not in mllp_allowed_senders"
        return "too many connections" if len(self._connections) >= MAX_CONNECTIONS else ""

    async def _converse(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, tls: ssl.SSLContext | None
    ) -> None:
        deframer = Deframer()
        try:
            # Senders keep a connection for weeks; this frees the places of those that died.
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            if tls:
                await writer.start_tls(tls, ssl_handshake_timeout=STALL_SECONDS)
            while data := await asyncio.wait_for(
                reader.read(_READ_BYTES), STALL_SECONDS if deframer.pending else None
            ):
                frames = deframer.feed(data)
                too_large = len(deframer.pending) > MAX_MESSAGE_BYTES + 1
                if too_large:
                    frames += deframer.feed(b"\x1c")
                if frames:
                    writer.write(await asyncio.to_thread(self._store, frames))
                    await asyncio.wait_for(writer.drain(), STALL_SECONDS)
                if too_large:
                    break
        except Exception as error:
            # Nothing unstored was acknowledged, so the sender will send it again.
            log.warning("MLLP connection ended", error=describe_safely(error))
        finally:
            writer.close()
        if deframer.pending:
            reason = "The connection ended or stalled in the middle of a frame."
            with suppress(Exception):
                letter = self.desk.dead_letter(bytes(deframer.pending), _SOURCE, reason)
                await asyncio.to_thread(self.desk.outbox.publish, letter)

    def _store(self, frames: Sequence[bytes]) -> bytes:
        """Commit the frames together, and only then give their acknowledgements."""
        readings = [self._read(frame) for frame in frames]
        self.desk.outbox.publish(*(message for messages, _ in readings for message in messages))
        return b"".join(framed(answer) for _, answer in readings)

    def _read(self, frame: bytes) -> tuple[list[Message], bytes]:
        header: Segment | None = None
        verdict: Verdict = "R"
        try:
            # The header is read by itself, so that even a refusal names its message.
            header = parse_message(frame[:_HEADER_BYTES])[0]
            if header.text(9) not in UNSOLICITED_TYPES:
                raise InputError("Only ORU and OUL messages are accepted.")
            verdict = "E"
            first, *others = split_messages(frame)
            arrival = self.desk.arrival()
            outcomes = [
                *read_hl7(parse_message(first), self.desk.sites, arrival),
                *read_messages(others, self.desk.sites, arrival),
            ]
            messages, verdict, reason = list(self.desk.messages(outcomes, frame, _SOURCE)), "A", ""
        except Exception as error:
            if is_passing(error):
                raise
            reason = reason_for(error)
            messages = [self.desk.dead_letter(frame, _SOURCE, reason)]
        answer = acknowledgement(
            header,
            verdict,
            reason,
            control_id=sha256(frame).hexdigest()[:20],
            now=datetime.now(UTC),
            enhanced=self.settings.mllp_commit_acks,
        )
        return messages, answer
