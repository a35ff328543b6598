"""The values and words of FHIR Observations, reports and specimens, as they were written."""

from hemastream.labs.intake.fhir.bundle import Json, child, children, codes_of, names_of, string
from hemastream.labs.intake.results.raw import RawValue
from hemastream.labs.intake.vocabulary.findings import answer

_NOT_YET = {"temp-unknown", "not-asked", "not-applicable", "not-performed", "unknown"}
"""Reasons for an absent value that do not mean that measuring it failed."""
_REJECTING_CONDITIONS = {"CLOT", "RC", "QS"}
"""HL7's tables 0493 and 0490: clotted, rejected for clotting, and quantity not sufficient."""
_REJECTED = "Specimen rejected"


def raw_value(part: Json, comments: list[str], *, in_blood: bool) -> RawValue:
    """An Observation's or a component's own value."""
    code, absent = child(part, "code"), child(part, "dataAbsentReason")
    remarks = [string(each, "text") for each in children(part, "interpretation")]
    comments = [text for text in (*comments, *remarks, *names_of(absent)) if text]
    raw = RawValue(codes_of(code), names_of(code), comments=comments, in_blood=in_blood)
    if quantity := child(part, "valueQuantity"):
        value = string(quantity, "value")
        return raw._replace(
            text=value and string(quantity, "comparator") + value,
            units=(string(quantity, "code"), string(quantity, "unit")),
            decimal=None if "," in value else ".",
        )
    if concept := child(part, "valueCodeableConcept"):
        first, *others = _answers(concept)
        return raw._replace(text=first, form="coded", comments=[*others, *comments])
    if text := string(part, "valueString"):
        return raw._replace(text=text, form="text", decimal=None if "," in text else ".")
    if number := string(part, "valueInteger"):
        return raw._replace(text=number)
    if yes_or_no := string(part, "valueBoolean"):
        return raw._replace(text=yes_or_no.lower(), form="coded")
    if other := next((name for name in part if name.startswith("value") and part[name]), ""):
        return raw._replace(text=f"a {other.removeprefix('value').lower()}", form="coded")
    if absent and _NOT_YET.isdisjoint(codes_of(absent)):
        return raw._replace(text=_answers(absent)[0], form="coded")
    return raw


def notes_of(resource: Json) -> list[str]:
    return [string(note, "text") for note in children(resource, "note")]


def conclusions_of(report: Json) -> str:
    coded = (name for concept in children(report, "conclusionCode") for name in _answers(concept))
    return "\n".join(filter(None, (string(report, "conclusion"), *coded)))


def remarks_on(specimen: Json) -> list[str]:
    """Its notes, and its condition and status in words."""
    conditions = children(specimen, "condition")
    is_rejected = string(specimen, "status") in ("unsatisfactory", "entered-in-error") or any(
        code in _REJECTING_CONDITIONS for each in conditions for code in codes_of(each)
    )
    described = [name for each in conditions for name in _answers(each)]
    return [*notes_of(specimen), *described, *([_REJECTED] if is_rejected else [])]


def _answers(concept: Json) -> list[str]:
    """A code that we know outranks the words, which outrank a local code."""
    codes = codes_of(concept)
    known = [words for code in codes if (words := answer(code, "")) != code]
    return [*known, *names_of(concept)] or codes or [""]
