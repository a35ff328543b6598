"""Services, feeds, dead letters and models."""

from dataclasses import dataclass

from fastapi import Response
from fastapi.responses import RedirectResponse

from hemastream.labs.intake.accounting import feeds
from hemastream.runtime.serving.health import Heartbeat, read_heartbeats
from hemastream_schemas.feeds import FeedSummary
from hemastream_services.console.store import dead_letters
from hemastream_services.console.store.dead_letters import IS_OPEN, Letter
from hemastream_services.console.store.labs.feeds import list_feeds
from hemastream_services.console.store.replay import obstacle, replay
from hemastream_services.console.web.context import Caller, CurrentCaller
from hemastream_services.console.web.responses.rendering import render
from hemastream_services.console.web.security import router_for

reading, administering = router_for("reader"), router_for("admin")

LETTERS_SHOWN = 100


@dataclass(frozen=True)
class ModelInUse:
    kind: str
    name: str
    hash: str
    card: str


@dataclass(frozen=True)
class Status:
    heartbeats: list[Heartbeat]
    open_dead_letters: int
    dead_letters: list[Letter]
    """The newest of the open ones."""
    models: list[ModelInUse]
    feeds: list[FeedSummary]


def read_status(caller: Caller) -> Status:
    store = caller.console.resources.models
    in_use = [each for each in store.installed() if each.in_use]
    lab_name = next((each.name for each in in_use if each.kind == "labs"), "bundled")
    lab_model = caller.console.lab_model()
    models = [ModelInUse("labs", lab_name, lab_model.hash, lab_model.card)]
    models += [
        ModelInUse("flow", each.name, each.hash, store.flow_model(each.hash).card)
        for each in in_use
        if each.kind == "flow"
    ]
    with caller.console.read() as connection:
        letters = dead_letters.list_letters(connection, IS_OPEN, limit=LETTERS_SHOWN)
        count = dead_letters.count_letters(connection, IS_OPEN)
        status = Status(read_heartbeats(connection), count, letters, models, list_feeds(connection))
    caller.audit_view("list", *(letter.subject or letter.id for letter in letters))
    return status


@reading.get("/status")
def show(caller: CurrentCaller) -> Response:
    status, inbox = read_status(caller), caller.console.laboratory.inbox
    closable = status.dead_letters if caller.user.may("admin") else []
    with caller.console.read() as connection:
        obstacles = {letter.id: obstacle(connection, letter, inbox) for letter in closable}
    return render(caller, "status.html", status=status, obstacles=obstacles, feeds=feeds)


@administering.post("/dead-letters/{letter_id}/replay")
def replay_letter(caller: CurrentCaller, letter_id: str) -> Response:
    console = caller.console
    with console.read() as connection:
        letter = dead_letters.find_letter(connection, letter_id)
    if letter.status == "open":
        replay(console.resources.outbox, letter, console.laboratory.inbox, caller.user.name)
    return RedirectResponse("/status#dead-letters", 303)


@administering.post("/dead-letters/{letter_id}/dismiss")
def dismiss_letter(caller: CurrentCaller, letter_id: str) -> Response:
    with caller.console.resources.database.write() as connection:
        letter = dead_letters.find_letter(connection, letter_id)
        if letter.status == "open":
            dead_letters.close(connection, letter, "dismissed", caller.user.name)
    return RedirectResponse("/status#dead-letters", 303)
