"""Connects services to the log."""

from collections.abc import Sequence

from hemastream.runtime.doorbell import Doorbell
from hemastream.runtime.embedded.log_inbox import LogInbox, create_cursors
from hemastream.runtime.host import Host
from hemastream.runtime.outbox import Envelope, Outbox
from hemastream.runtime.service import Route, Service


class EmbeddedRunner:
    """It can be handed to child processes, whose stages then wake one another."""

    def __init__(self, routes: Sequence[Route]) -> None:
        self._routes = routes
        self._doorbells = {route.stage: Doorbell() for route in routes if route.consumes}

    def start(self, host: Host, service: Service, outbox: Outbox) -> None:
        create_cursors(host.database, self._routes)
        outbox.listeners.append(self._wake_consumers)
        host.start_service(
            service,
            outbox,
            self._routes,
            lambda route: LogInbox(host.database, route, self._doorbells[route.stage]),
        )

    def _wake_consumers(self, envelopes: Sequence[Envelope]) -> None:
        published = {envelope.topic for envelope in envelopes}
        for route in self._routes:
            if any(topic.name in published for topic in route.consumes):
                self._doorbells[route.stage].ring()
