"""A result's status, by HL7's letters, FHIR's codes or a table's words."""

from hemastream_schemas.results import ResultStatus

_SPELLINGS: dict[ResultStatus, str] = {
    "preliminary": "p r s i preliminary prelim partial registered",
    "corrected": "c corrected amended",
    "cancelled": "x d w cancelled canceled deleted entered-in-error",
}
_STATUS = {word: status for status, words in _SPELLINGS.items() for word in words.split()}


def read_status(text: str) -> ResultStatus:
    """Blank and local statuses count as final: a value is never ignored for its status."""
    return _STATUS.get(text.casefold(), "final")
