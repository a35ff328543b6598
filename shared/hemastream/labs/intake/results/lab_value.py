"""The one form of a value that has been read: in its canonical unit, checked and dated."""

from datetime import datetime
from typing import NamedTuple

from hemastream.arrays import Floats, Mask
from hemastream.labs.intake.vocabulary.units import Conversion
from hemastream.labs.values import QUANTITIES, check_value
from hemastream.tables.numbers import Comparator, Number
from hemastream_schemas.results import ResultStatus

MAIN_COUNTS = {"WBC": "WBC_G_L", "Platelets": "Platelets_G_L"}
"""By test. If one of these cannot be used, somebody is told."""


class Context(NamedTuple):
    """What a measurement shares with the others on its report."""

    specimen: str
    """Empty if the sender gave it no id."""
    status: ResultStatus = "final"
    collected_at: datetime | None = None
    issued_at: datetime | None = None
    """Only a time that a resend repeats."""
    sent_at: datetime | None = None
    source_id: str = ""


NO_CONTEXT = Context("")


class LabValue(NamedTuple):
    quantity: str
    value: float | None
    """None withdraws an earlier value."""
    comparator: Comparator | None = None
    context: Context = NO_CONTEXT
    note: str = ""
    second_method: bool = False

    @classmethod
    def of(cls, number: Number, unit: Conversion, context: Context = NO_CONTEXT) -> "LabValue":
        return cls(unit.quantity, unit.apply(number.value), number.comparator, context)

    @property
    def slot(self) -> tuple[str, str, datetime | None, datetime | None]:
        """Values of one slot are what one report says about one quantity."""
        context = self.context
        return self.quantity, context.specimen, context.collected_at, context.issued_at

    def checked(self) -> "LabValue":
        """An impossible value comes back as None, with a note that says why."""
        if self.value is None or self.quantity not in QUANTITIES:
            return self
        value, note = check_value(self.quantity, self.value)
        return self._replace(value=value, note=note) if note else self


def within_limits(quantity: str, values: Floats) -> Mask:
    """Which values of a column `LabValue.checked` would keep as they are."""
    limits = QUANTITIES[quantity]
    return (values >= limits.low) & (values <= limits.high)


def hides_promyelocytes(test: str, unreadable: str) -> bool:
    """Whether an unreadable result says that there are some, which somebody must be told too."""
    return test == "Promyelocytes" and unreadable.strip()[:1] in set("123456789")
