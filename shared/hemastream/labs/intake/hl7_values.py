"""An OBX segment as a value in no particular format."""

import re
from collections.abc import Iterator

from hemastream.labs.intake import findings
from hemastream.labs.intake.hl7_orders import Order, Result
from hemastream.labs.intake.hl7_syntax import Segment
from hemastream.labs.intake.materials import is_blood
from hemastream.labs.intake.raw import ONLY_IN_BLOOD, Form, RawValue, identify_test
from hemastream.labs.intake.site import Site

_FORMS: dict[str, Form] = {
    "TX": "text",
    "FT": "text",
    "CE": "coded",
    "CWE": "coded",
    "CNE": "coded",
}
_ATTACHMENT_TYPES = ("ED", "RP")
_PENDING = ("I", "N", "O")
_ZERO = re.compile(r"\^?[0.,]+")


def raw_values(order: Order, site: Site) -> Iterator[RawValue]:
    valued = {obx.raw(3) for obx, _ in order.results if _FORMS.get(obx.raw(2)) != "text"}
    values = [_raw_value(result, has_twin=result.obx.raw(3) in valued) for result in order.results]
    in_blood = None
    for raw in values:
        # Only a value that goes by its name needs to know, and most have codes.
        if not raw.is_coded(site):
            in_blood = _is_of_blood(order, values, site) if in_blood is None else in_blood
            yield raw._replace(in_blood=in_blood)
        else:
            yield raw


def name_of_test(raw: RawValue, site: Site) -> str:
    named, _ = identify_test(raw, site)
    return named.test if named else ""


def _is_of_blood(order: Order, values: list[RawValue], site: Site) -> bool:
    return is_blood(order.request.text(4, 2)) and (
        order.material() == "blood"
        or bool(order.panel())
        or any(name_of_test(raw, site) in ONLY_IN_BLOOD for raw in values)
    )


def _raw_value(result: Result, *, has_twin: bool) -> RawValue:
    """`has_twin`: the same test also comes as a number, so that text can only be a comment."""
    obx = result.obx
    test, form, text = obx.field(3), _FORMS.get(obx.raw(2), "number"), _value(obx)
    if (form == "text" and has_twin) or obx.raw(2) in _ATTACHMENT_TYPES:
        form = "comment"
    elif obx.raw(2) == "SN" and obx.text(5, 3) == "+":
        form = "coded"
    # Some senders fill a numeric field with 0 until the result is in.
    if _ZERO.fullmatch(obx.raw(5)) and obx.text(11) in _PENDING:
        text = ""
    return RawValue(
        codes=(test.text(1), test.text(4)),
        names=(test.text(2), test.text(5)),
        text=text,
        units=_units(obx),
        form=form,
        comments=result.notes,
        # The standard allows only a decimal point in numeric fields, but not every sender obeys.
        decimal=None if "," in text.partition("\n")[0] else ".",
    )


def _value(obx: Segment) -> str:
    kind = obx.raw(2)
    if kind in _ATTACHMENT_TYPES:
        return ""
    if _FORMS.get(kind) == "coded":
        return "\n".join(findings.answer(each.text(1), each.text(2)) for each in obx.repeats(5))
    if kind in ("TX", "FT") or obx.marks[1] not in obx.raw(5):
        return obx.prose(5)
    # A structured numeric is comparator^number, and for a range ^separator^number.
    return " ".join(filter(None, map(obx.field(5).text, (1, 2, 3, 4))))


def _units(obx: Segment) -> tuple[str, ...]:
    unit = obx.field(6)
    code, text = unit.text(1), unit.text(2)
    # Many senders do not escape the caret in 10^9/L.
    if code.endswith("10") and text:
        return (f"{code}^{text}",)
    return code, text, unit.text(4)
