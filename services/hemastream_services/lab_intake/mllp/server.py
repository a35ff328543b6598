"""HL7 v2 over MLLP. A message is acknowledged only once it is on disk."""

import asyncio
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address

import structlog

from hemastream.labs.intake.hl7.syntax import MAX_MESSAGE_BYTES
from hemastream.runtime.process.logs import describe_safely
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.serving.http import listen
from hemastream_services.common.mllp import Deframer
from hemastream_services.lab_intake.mllp.frames import store_frames, store_unfinished
from hemastream_services.lab_intake.publisher import IntakePublisher
from hemastream_services.lab_intake.settings import IntakeSettings

MAX_CONNECTIONS = 64
STALL_SECONDS = 60
"""For a handshake, the rest of a frame, or taking an answer. An idle connection may stay."""
_READ_BYTES = 2**16
# Finds a dead sender in two minutes rather than TCP's two hours, and keeps firewalls open.
_KEEPALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}

log = structlog.get_logger()


@dataclass(frozen=True)
class MllpServer:
    publisher: IntakePublisher
    settings: IntakeSettings
    _tasks: set[asyncio.Task[None]] = field(default_factory=set)
    _connections: dict[asyncio.StreamWriter, None] = field(default_factory=dict)
    """The longest idle first."""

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
            address = ip_address(writer.get_extra_info("peername")[0])
            if not any(address in network for network in self.settings.mllp_allowed_senders):
                reason = f"{address} is not in mllp_allowed_senders"
                log.warning("MLLP connection refused", reason=reason)
                writer.transport.abort()
                return
            self._make_room()
            self._connections[writer] = None
            if tls:
                # The handshake's first bytes must not be read as a message.
                writer.transport.pause_reading()  # type: ignore[attr-defined]
            task = asyncio.create_task(self._serve(reader, writer, tls))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

        server = await asyncio.start_server(admit, sock=listener)
        while loop.running():
            await asyncio.sleep(0.1)
        server.close()

    def _make_room(self) -> None:
        """A newcomer always gets in: it may be the laboratory system, back after a restart."""
        while len(self._connections) >= MAX_CONNECTIONS:
            longest_idle = next(iter(self._connections))
            del self._connections[longest_idle]
            longest_idle.transport.abort()
            log.warning("MLLP connection closed to make room", limit=MAX_CONNECTIONS)

    def _mark_active(self, writer: asyncio.StreamWriter) -> None:
        if writer in self._connections:
            self._connections[writer] = self._connections.pop(writer)

    async def _serve(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, tls: ssl.SSLContext | None
    ) -> None:
        deframer = Deframer()
        try:
            _keep_alive(writer.get_extra_info("socket"))
            if tls:
                await writer.start_tls(tls, ssl_handshake_timeout=STALL_SECONDS)
            while data := await asyncio.wait_for(
                reader.read(_READ_BYTES), STALL_SECONDS if deframer.pending else None
            ):
                self._mark_active(writer)
                frames = deframer.feed(data)
                too_large = len(deframer.pending) > MAX_MESSAGE_BYTES + 1
                if too_large:
                    frames += deframer.feed(b"\x1c")
                if frames:
                    enhanced = self.settings.mllp_commit_acks
                    writer.write(
                        await asyncio.to_thread(store_frames, self.publisher, frames, enhanced)
                    )
                    await asyncio.wait_for(writer.drain(), STALL_SECONDS)
                if too_large:
                    break
        except Exception as error:
            # Nothing unstored was acknowledged, so the sender will send it again.
            log.warning("MLLP connection ended", error=describe_safely(error))
        finally:
            self._connections.pop(writer, None)
            writer.close()
        if deframer.pending:
            with suppress(Exception):
                await asyncio.to_thread(store_unfinished, self.publisher, bytes(deframer.pending))


def _keep_alive(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEPALIVE.items():
        if hasattr(socket, name):  # Not every system has all three.
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
