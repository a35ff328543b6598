"""A part of the input that gave no result: where it is, why, and the sentence that says so."""

from dataclasses import dataclass, replace
from enum import Enum


class FaultReason(Enum):
    """Each value is the pattern of its sentence."""

    REFUSED = "{detail}"
    UNREADABLE_MESSAGE = "{place}: {detail}"
    STRAY_QUOTE = "{place} has a stray quotation mark or an overlong cell: {detail}"
    TOO_MANY_CELLS = "{place} has {detail}"
    OTHER_SEPARATOR = "{place} is not separated like the headings: {detail}"
    OTHER_HEADINGS = "{place} has other headings than {detail}. Save it as a file of its own."
    OVERLONG_ID = "{place} has an id of more than {detail} characters."
    NO_PATIENT_ID = "{place} has no usable patient id."
    NO_PID = "{place} has no id in PID-3, and no specimen number."
    NO_PRIOR_ID = "{place} is merged with a record that has no usable id."
    NO_ORDER_NUMBER = "{place} has no order, accession or specimen number."
    SEVERAL_PATIENTS = "{place} names several patients. Send each one's orders in its own message."
    NO_SUBJECT = "{place} names no patient."
    UNKNOWN_CANCELLATION = "{place} names no patient, and its id does not say what it cancels."
    NOT_DELIVERED = (
        "The delivery names '{place}' but does not hold it. Have whole resources sent, "
        "or set poll_url to the server from which they can be fetched."
    )
    NO_USABLE_VALUE = "{place} has no usable value. {detail}"
    COUNT_UNUSABLE = "{place}'s blood count could not be used. {detail}"


_UNQUOTED = {
    FaultReason.STRAY_QUOTE: "its text is not kept.",
    FaultReason.OTHER_SEPARATOR: "its text is not kept.",
    FaultReason.TOO_MANY_CELLS: "more cells than headings.",
}


@dataclass(frozen=True)
class Fault:
    place: str
    reason: FaultReason
    detail: str = ""

    def unquoted(self) -> "Fault":
        """Without the row's own text, which may hold a name."""
        return replace(self, detail=_UNQUOTED.get(self.reason, self.detail))

    def __str__(self) -> str:
        return self.reason.value.format(place=self.place, detail=self.detail)
