"""A laboratory system on python-hl7's MLLP server, and a FHIR server's PUT, on loopback."""

import asyncio
import json
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

from hl7.mllp import start_hl7_server

from tests.servers.server import HOST, free_port

TOKEN = "a-token-for-the-tests"


class LaboratorySystem:
    """Its port and what it has received outlast an outage."""

    def __init__(self, tls=None):
        self.port, self.tls, self.received = free_port(), tls, []
        self.url = f"mllp{'s' if tls else ''}://{HOST}:{self.port}"
        self.answer = lambda message: message.create_ack()
        """None leaves the sender waiting."""

    @property
    def stored(self):
        """Once for each control id."""
        return list({str(each.segment("MSH")(10)): each for each in self.received}.values())

    @property
    def statuses(self):
        return [str(each.segment("OBR")(25)) for each in self.stored]

    @contextmanager
    def up(self):
        started, stopping = Event(), Event()

        async def serve():
            options = {"encoding": "utf-8", "limit": 2**24, "ssl": self.tls}
            server = await start_hl7_server(self._talk, HOST, self.port, **options)
            started.set()
            await asyncio.to_thread(stopping.wait)
            server.close()

        thread = Thread(target=asyncio.run, args=[serve()], daemon=True)
        thread.start()
        assert started.wait(30)
        try:
            yield self
        finally:
            stopping.set()
            thread.join()

    async def _talk(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while True:
                self.received.append(message := await reader.readmessage())
                if answer := self.answer(message):
                    writer.writemessage(answer)
                    await writer.drain()
        writer.close()


class FhirServer:
    def __init__(self, tls=None):
        self.port, self.tls = free_port(), tls
        self.url = f"http{'s' if tls else ''}://{HOST}:{self.port}/fhir"
        self.versions = []
        """As on a real server, an update that changes nothing makes no version."""
        self.resources, self.refusal = {}, None

    @property
    def statuses(self):
        return [each["status"] for each in self.versions]

    @contextmanager
    def up(self):
        with ThreadingHTTPServer((HOST, self.port), _Update) as server:
            server.store = self
            if self.tls:
                server.socket = self.tls.wrap_socket(server.socket, server_side=True)
            Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()

    def update(self, path, headers, resource):
        if headers["authorization"] != f"Bearer {TOKEN}":
            return 401, {}
        if self.refusal or path != f"/fhir/DiagnosticReport/{resource['id']}":
            return self.refusal or (400, {})
        if self.resources.get(path) != resource:
            self.resources[path] = resource
            self.versions.append(resource)
        return 200, {}


class _Update(BaseHTTPRequestHandler):
    def do_PUT(self):
        with suppress(ValueError, ConnectionError):  # The sender was killed.
            resource = json.loads(self.rfile.read(int(self.headers["content-length"])))
            status, answer = self.server.store.update(self.path, self.headers, resource)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass
