"""What a person decided about a case."""

from typing import Literal

from pydantic import AwareDatetime

from hemastream_schemas.base import Record
from hemastream_schemas.gates import DrawnGate

SignOutStatus = Literal["final", "corrected", "cancelled"]


class Review(Record):
    revision: int
    """Of the report that the signatory read."""
    signatory: str
    at: AwareDatetime
    """Later than that of any earlier review of the case."""
    diagnosis: str | None
    """None if the sample was rejected."""
    comment: str = ""
    gates: tuple[DrawnGate, ...] = ()


class SignOut(Review):
    """A review that has become the case's result."""

    status: SignOutStatus
    """`cancelled` for a rejected sample. Otherwise the case's first is `final`."""
    number: int
    """It counts the case's signed revisions, from 1."""
    replaces: int | None = None
    """The revision that was signed before this one."""
    misfiled: bool = False
    """Hemastream cancelled it, since the case lost the patient or order that it was signed for."""
