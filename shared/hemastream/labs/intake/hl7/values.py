"""An OBX segment as a value in no particular format."""

import re
from collections.abc import Iterator
from functools import lru_cache

from hemastream.labs.intake.hl7.orders import Order, Result
from hemastream.labs.intake.hl7.syntax import Field, Segment
from hemastream.labs.intake.results.raw import ONLY_IN_BLOOD, Form, RawValue, identify_test
from hemastream.labs.intake.vocabulary import findings
from hemastream.labs.intake.vocabulary.materials import is_blood
from hemastream.labs.intake.vocabulary.site import Site

_FORMS: dict[str, Form] = {
    "TX": "text",
    "FT": "text",
    "CE": "coded",
    "CWE": "coded",
    "CNE": "coded",
}
_ATTACHMENT_TYPES = ("ED", "RP")
_MAX_LABEL = 1_000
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
    kind = obx.raw(2)
    form, text = _FORMS.get(kind, "number"), _value(obx, kind)
    if (form == "text" and has_twin) or kind in _ATTACHMENT_TYPES:
        form = "comment"
    elif kind == "SN" and obx.text(5, 3) == "+":
        form = "coded"
    # Some senders fill a numeric field with 0 until the result is in.
    if obx.raw(11) in _PENDING and _ZERO.fullmatch(obx.raw(5)):
        text = ""
    codes, names, units = _labels(obx.raw(3)[:_MAX_LABEL], obx.raw(6)[:_MAX_LABEL], obx.marks)
    # The standard allows only a decimal point in numeric fields, but not every sender obeys.
    has_comma = "," in text.partition("\n")[0]
    return RawValue(codes, names, text, units, form, result.notes, None if has_comma else ".")


@lru_cache(maxsize=4096)
def _labels(test: str, unit: str, marks: str) -> tuple[tuple[str, ...], ...]:
    """The codes, names and units in OBX-3 and OBX-6, which a feed repeats all day."""
    named, measured = (Field(raw.partition(marks[2])[0], marks) for raw in (test, unit))
    return (named.text(1), named.text(4)), (named.text(2), named.text(5)), _units(measured)


def _value(obx: Segment, kind: str) -> str:
    if kind in _ATTACHMENT_TYPES:
        return ""
    if _FORMS.get(kind) == "coded":
        return "\n".join(findings.answer(each.text(1), each.text(2)) for each in obx.repeats(5))
    if kind in ("TX", "FT") or obx.marks[1] not in obx.raw(5):
        return obx.prose(5)
    # A structured numeric is comparator^number, and for a range ^separator^number.
    return " ".join(filter(None, map(obx.field(5).text, (1, 2, 3, 4))))


def _units(unit: Field) -> tuple[str, ...]:
    code, text = unit.text(1), unit.text(2)
    # Many senders do not escape the caret in 10^9/L.
    if code.endswith("10") and text:
        return (f"{code}^{text}",)
    return code, text, unit.text(4)
