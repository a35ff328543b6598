"""A TCP proxy on loopback, which can fail as a network does."""

import socket
from contextlib import suppress
from threading import Event, Lock, Thread

from tests.servers.server import HOST, free_port


class Proxy:
    """Passes connections to `address` on to a port, until it is told to `drop` or `hold` them."""

    def __init__(self, server_port):
        self.server_port, self.port = server_port, free_port()
        self.address = f"{HOST}:{self.port}"
        self._listener = socket.create_server((HOST, self.port))
        self._clients, self._dropping, self._lock = set(), False, Lock()
        self._passing = Event()
        self._passing.set()
        Thread(target=self._accept, daemon=True).start()

    def drop(self):
        """Ends every connection and each new one, so that both sides know at once."""
        with self._lock:
            self._dropping = True
            _shut(*self._clients)

    def hold(self):
        """Passes nothing on, not even a close. What was sent arrives late, after `mend`."""
        self._passing.clear()

    def mend(self):
        self._dropping = False
        self._passing.set()

    def close(self):
        self.drop()
        self._passing.set()
        _shut(self._listener)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client:
            with self._lock:
                if self._dropping:
                    return
                self._clients.add(client)
            try:
                self._passing.wait()
                with socket.create_connection((HOST, self.server_port)) as server:
                    answers = Thread(target=self._copy, args=[server, client], daemon=True)
                    answers.start()
                    self._copy(client, server)
                    answers.join()
            finally:
                with self._lock:
                    self._clients.remove(client)

    def _copy(self, source, target):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                self._passing.wait()
                target.sendall(data)
        self._passing.wait()
        _shut(source, target)


def _shut(*sockets):
    """Unlike `close`, it wakes a thread that is waiting on the socket."""
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
