"""Wakes a waiting loop the moment there is work, across threads and processes."""

import socket
from contextlib import suppress
from select import select


class WakeSignal:
    """A socket pair holds no lock, so a process may die at any moment without jamming it."""

    def __init__(self) -> None:
        self._inside, self._outside = socket.socketpair()

    def ring(self) -> None:
        self._outside.setblocking(False)
        with suppress(BlockingIOError):  # A full buffer has rung already.
            self._outside.send(b"!")

    def wait(self, seconds: float) -> bool:
        """Whether it rang."""
        return bool(select([self._inside], [], [], seconds)[0] and self._inside.recv(65536))

    def close(self) -> None:
        self._inside.close()
        self._outside.close()
