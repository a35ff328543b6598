"""Renders a page for whoever is logged in, under an overview of what is waiting or not working."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from fastapi.responses import HTMLResponse
from sqlalchemy import Connection

from hemastream.runtime.serving.health import Heartbeat, read_heartbeats
from hemastream_schemas.assessments import Action
from hemastream_services.console.store.dead_letters import IS_FLOW, IS_OPEN, count_letters
from hemastream_services.console.store.flow import cases
from hemastream_services.console.store.labs import alerts
from hemastream_services.console.store.settings import in_force
from hemastream_services.console.web.context import Caller, Console, csrf_token
from hemastream_services.console.web.responses.templating import html_page


@dataclass(frozen=True)
class Overview:
    open_alerts: dict[Action, int]
    open_for_bench: int
    cases_needing_a_person: int
    last_result_at: datetime | None
    lab_feed_silent: bool
    lab_dead_letters: int
    failing_services: list[str]
    silent: bool
    pages_nobody: bool
    """No channel would hear of an APL alert."""


def read_overview(connection: Connection, console: Console) -> Overview:
    last = alerts.last_live_result(connection)
    allowed_silence = timedelta(minutes=console.settings.silent_minutes)
    paging = in_force(connection).get("alert-feed")
    return Overview(
        silent=paging is not None and paging.values.get("mode") == "silent",
        pages_nobody=paging is not None and not paging.values.get("pages for APL"),
        open_alerts=alerts.count_open(connection),
        open_for_bench=alerts.count_for_bench(connection),
        cases_needing_a_person=cases.count_needing_a_person(connection),
        last_result_at=last,
        lab_feed_silent=last is None or datetime.now(UTC) - last > allowed_silence,
        lab_dead_letters=count_letters(connection, IS_OPEN, ~IS_FLOW),
        failing_services=failing_services(
            read_heartbeats(connection), console.laboratory.service_names
        ),
    )


def failing_services(beats: Sequence[Heartbeat], expected: Sequence[str]) -> list[str]:
    """Those with a loop that no instance is running well, and any that `run` has not started."""
    working = {beat.loop for beat in beats if beat.moving and not beat.problem}
    failing = {beat.service for beat in beats if beat.loop not in working}
    if any(beat.instance == "embedded" for beat in beats):
        failing |= set(expected) - {beat.service for beat in beats}
    return sorted(failing)


def render(caller: Caller, template: str, status_code: int = 200, **values: object) -> HTMLResponse:
    console = caller.console
    with console.read() as connection:
        values["overview"] = read_overview(connection, console)
    values.update(user=caller.user, csrf=csrf_token(caller.secret), settings=console.settings)
    return html_page(template, status_code, **values)
