"""Takes patients' names out of input that is kept because it could not be used."""

import re

import orjson

from hemastream.errors import InputError
from hemastream.labs.intake.fhir.bundle import is_json, parse_json
from hemastream.labs.intake.hl7.syntax import is_hl7

_NAME_FIELDS = {
    b"PID": (5, 6, 9),
    b"MRG": (7,),
    b"NK1": (2, 26, 30),
    b"GT1": (3, 4, 42, 45),
    b"IN1": (16,),
    b"IN2": (7, 9, 22, 40),
}
"""The patient's names, and those of relatives, who often share them."""
_SEGMENT = re.compile(
    rb"(?<![^\r\n])[ \t]*(%b)([^\w\s])(?:[^\r\n]|[\r\n]+(?![ \t]*\w{3}\2|[\r\n]|\Z))*"
    % b"|".join(_NAME_FIELDS)
)
_PEOPLE = ("Patient", "RelatedPerson", "Person")
_REFERENCES_TO_PEOPLE = ("subject", "patient", "other", "beneficiary")


def without_names(payload: bytes) -> bytes:
    """Nothing, if names cannot be told from the rest, as in a table or in broken JSON."""
    if is_hl7(payload):
        return _SEGMENT.sub(_blanked, payload)
    try:
        return orjson.dumps(_pruned(parse_json(payload))) if is_json(payload) else b""
    except (InputError, RecursionError, orjson.JSONEncodeError):
        return b""


def _blanked(segment: re.Match[bytes]) -> bytes:
    names, bar = _NAME_FIELDS[segment[1]], segment[2]
    fields = enumerate(segment[0].split(bar))
    return bar.join(b"" if number in names else text for number, text in fields)


def _pruned(node: object, held_as: str = "") -> object:
    if isinstance(node, list):
        return [_pruned(each, held_as) for each in node]
    if not isinstance(node, dict):
        return node
    if not held_as and "resourceType" not in node:
        raise InputError("The JSON is not FHIR.")
    dropped = {"div"}  # A resource's narrative repeats the name.
    if node.get("resourceType") in _PEOPLE:
        dropped |= {"name", "contact", "extension"}
    if held_as in _REFERENCES_TO_PEOPLE:
        dropped.add("display")
    return {key: _pruned(value, key) for key, value in node.items() if key not in dropped}
