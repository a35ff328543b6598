"""Connects services to the log."""

from collections.abc import Sequence

from hemastream.runtime.embedded.log_inbox import LogInbox, create_cursors
from hemastream.runtime.process.wake_signal import WakeSignal
from hemastream.runtime.serving.host import Host
from hemastream.runtime.stages.service import Route, Service
from hemastream.runtime.storage.outbox import Envelope, Outbox


class EmbeddedRunner:
    """It can be handed to child processes, whose stages then wake one another."""

    def __init__(self, routes: Sequence[Route]) -> None:
        self._routes = routes
        self._wake_signals = {route.stage: WakeSignal() for route in routes if route.consumes}

    def start(self, host: Host, service: Service, outbox: Outbox) -> None:
        create_cursors(host.database, self._routes)
        outbox.listeners.append(self._wake_consumers)
        host.start_service(
            service,
            outbox,
            self._routes,
            lambda route: LogInbox(host.database, route, self._wake_signals[route.stage]),
        )

    def _wake_consumers(self, envelopes: Sequence[Envelope]) -> None:
        published = {envelope.topic for envelope in envelopes}
        for route in self._routes:
            if any(topic.name in published for topic in route.consumes):
                self._wake_signals[route.stage].ring()
