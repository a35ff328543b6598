"""A result's status, by HL7's letters, FHIR's codes or a table's words."""

from hemastream_schemas.results import ResultStatus

_SPELLINGS: dict[ResultStatus, str] = {
    "preliminary": "p r s i preliminary prelim partial registered",
    "corrected": "c corrected amended corrigé korrigiert",
    "cancelled": "x d w cancelled canceled deleted entered-in-error annulé storniert",
}
_STATUS = {word: status for status, words in _SPELLINGS.items() for word in words.split()}


def read_status(text: str) -> ResultStatus:
    """Blank and local statuses count as final: a value is never ignored for its status."""
    return _STATUS.get(text.casefold(), "final")


def read_obx_status(letter: str) -> ResultStatus:
    """Only in OBX-11 is A "amended". In OBR-25 it is "some results"."""
    return "corrected" if letter == "A" else read_status(letter)
