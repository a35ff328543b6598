"""One patient's score from typed values. Nothing is stored, and nobody is paged."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Request, Response

from hemastream_services.console.web.context import CurrentCaller
from hemastream_services.console.web.responses.rendering import render
from hemastream_services.console.web.security import router_for
from hemastream_services.console.web.typed_values import FIELDS, GROUPS, read_typed, usable_units

reading = router_for("reader")


class Filled(NamedTuple):
    entries: dict[str, tuple[str, str]]
    confirmed: set[str]
    """The tests that were ticked as right, and not edited since."""


async def _filled(request: Request) -> Filled:
    form = await request.form()
    entries = {
        test: (str(form.get(test, "")), str(form.get(f"{test}_unit", ""))) for test in FIELDS
    }
    ticked = {test for test in FIELDS if form.get(f"{test}_confirmed") == " ".join(entries[test])}
    return Filled(entries, ticked)


@reading.get("/calculator")
def blank_calculator(caller: CurrentCaller) -> Response:
    return _page(caller, 200, entries={}, confirmed=(), faults={}, doubts={}, assessment=None)


@reading.post("/calculator")
def calculate(caller: CurrentCaller, filled: Annotated[Filled, Depends(_filled)]) -> Response:
    typed = read_typed(filled.entries, caller.console.laboratory.prothrombin)
    faults = typed.faults | typed.unconfirmed(filled.confirmed)
    usable = typed.values and not faults
    assessment = caller.console.lab_model().assess(typed.values, typed.notes) if usable else None
    shown = {"faults": faults, "doubts": typed.doubts, "assessment": assessment}
    return _page(caller, 200 if usable else 422, **filled._asdict(), **shown)


def _page(caller: CurrentCaller, status: int, **values: object) -> Response:
    calibration = caller.console.laboratory.prothrombin
    units = {test: usable_units(test, calibration) for test in FIELDS}
    values.update(groups=GROUPS, fields=FIELDS, units=units)
    return render(caller, "calculator.html", status, **values)
