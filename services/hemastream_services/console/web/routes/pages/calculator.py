"""One patient's score from typed values. Nothing is stored, and nobody is paged."""

from typing import Annotated

from fastapi import Depends, Request, Response

from hemastream_services.console.web.context import CurrentCaller
from hemastream_services.console.web.responses.rendering import render
from hemastream_services.console.web.security.roles import router_for
from hemastream_services.console.web.typed_values import FIELDS, GROUPS, read_typed

reading = router_for("reader")

Entries = dict[str, tuple[str, str]]


async def _entries(request: Request) -> Entries:
    form = await request.form()
    return {test: (str(form.get(test, "")), str(form.get(f"{test}_unit", ""))) for test in FIELDS}


@reading.get("/calculator")
def blank(caller: CurrentCaller) -> Response:
    return _page(caller, 200, entries={}, faults={}, assessment=None)


@reading.post("/calculator")
def calculate(caller: CurrentCaller, entries: Annotated[Entries, Depends(_entries)]) -> Response:
    typed = read_typed(entries, caller.console.laboratory.prothrombin)
    usable = typed.values and not typed.faults
    assessment = caller.console.lab_model().assess(typed.values, typed.notes) if usable else None
    status = 200 if usable else 422
    return _page(caller, status, entries=entries, faults=typed.faults, assessment=assessment)


def _page(caller: CurrentCaller, status: int, **values: object) -> Response:
    return render(caller, "calculator.html", status, groups=GROUPS, fields=FIELDS, **values)
