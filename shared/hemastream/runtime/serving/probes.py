"""`/metrics`, `/healthz` and `/readyz`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from hemastream.runtime.serving.health import Heartbeat


@dataclass(frozen=True)
class Probes:
    registry: CollectorRegistry
    services: Collection[str]
    heartbeats: Callable[[], Sequence[Heartbeat]]

    def app(self) -> Starlette:
        routes = {"/metrics": self._metrics, "/healthz": self._health, "/readyz": self._readiness}
        return Starlette(routes=[Route(path, answer) for path, answer in routes.items()])

    def _metrics(self, _request: Request) -> Response:
        return Response(generate_latest(self.registry), media_type=CONTENT_TYPE_LATEST)

    def _health(self, _request: Request) -> Response:
        beats = self.heartbeats()
        paused = {beat.loop: beat.problem for beat in beats if beat.paused}
        return _response(_stalled(beats) | paused)

    def _readiness(self, _request: Request) -> Response:
        beats = self.heartbeats()
        started = {beat.service for beat in beats}
        waiting = {name: "starting" for name in self.services if name not in started}
        failing = {name: text for beat in beats for name, text in beat.problems.items()}
        return _response(waiting | _stalled(beats) | failing)


def _stalled(beats: Sequence[Heartbeat]) -> dict[str, str]:
    return {beat.loop: "not moving" for beat in beats if not beat.moving}


def _response(problems: dict[str, str]) -> Response:
    return JSONResponse({"ok": not problems, "problems": problems}, 503 if problems else 200)
