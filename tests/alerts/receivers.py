"""A webhook receiver and a mail server, on loopback."""

import json
from contextlib import contextmanager, suppress
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Event, Thread
from typing import NamedTuple


class Call(NamedTuple):
    headers: dict
    body: bytes
    status: int
    path: str

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.received = []
        self.status = 200
        self.answer = b'{"requestId": "1"}'
        self.answering = Event()
        self.answering.set()

    def accepted(self):
        return [call.json for call in self.received if call.status == 200]


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        body, status = self.rfile.read(length), self.server.status
        if len(body) < length:  # The sender was killed.
            return
        self.server.received.append(Call(dict(self.headers), body, status, self.path))
        self.server.answering.wait()
        with suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(self.server.answer)

    do_GET = do_POST  # noqa: N815

    def log_message(self, *_):
        pass


class Mail(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"QUIT"):
                self.wfile.write(b"221 bye\r\n")
                return
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                content = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(message_from_bytes(content, policy=policy.default))
            self.wfile.write(b"250 ok\r\n")


@contextmanager
def receiving(handler):
    with Receiver(handler) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()
