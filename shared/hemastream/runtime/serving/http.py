"""Serves an ASGI application as a worker."""

import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

import uvicorn

from hemastream.errors import UnavailableError
from hemastream.runtime.process.loops import Loop


def serve_http(
    loop: Loop,
    app: Callable[..., Any],
    host: str,
    port: int,
    certificate: Path | None = None,
    private_key: Path | None = None,
) -> None:
    """Returns on shutdown. There is no access log, because addresses can name a patient."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=2,
        ssl_certfile=certificate,
        ssl_keyfile=private_key,
    )
    with listen(host, port) as listener:
        _Server(config, loop).run([listener])


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UnavailableError(f"Cannot listen on {host}:{port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, loop: Loop) -> None:
        super().__init__(config)
        self._loop = loop

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or not self._loop.running()
