"""What became of every message, row and value that came in.

A reader opens an account, stating how many values it was given, and records each one's fate.
Whatever has no fate when the account closes is recorded as `unread`, so no early return and no
exception can drop a value. A ledger holds the names of tests and units, and nothing of a patient.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

NotPatientBlood = Literal["other_fluid", "control", "training", "device"]
Reason = Literal[
    "unknown_code",
    "unknown_unit",
    "no_unit",
    "unreadable",
    "impossible",
    "pending",
    "no_patient",
    "unread",
]
"""Why a value that we need, or that looks like one, was left out."""
Fate = Literal["used", "not_needed"] | NotPatientBlood | Reason

NOT_PATIENT_BLOOD: tuple[NotPatientBlood, ...] = get_args(NotPatientBlood)
LEFT_OUT: tuple[Reason, ...] = get_args(Reason)

MAX_LINES = 5_000
"""Past this many different lines, further ones are counted without their code, name and unit."""
_MAX_LABEL = 80


class Line(NamedTuple):
    """Values that were written alike and ended alike."""

    sender: str
    fate: Fate
    code: str = ""
    name: str = ""
    unit: str = ""
    test: str = ""
    """What they were read as or, for `unknown_code`, what they look like."""


class Part(NamedTuple):
    """Messages or rows that ended alike."""

    sender: str
    kind: Literal["message", "row"]
    fate: Fate


@dataclass
class Ledger:
    values: Counter[Line] = field(default_factory=Counter)
    parts: Counter[Part] = field(default_factory=Counter)

    @contextmanager
    def account(self, sender: str, values: int) -> Iterator["Account"]:
        """For reading this many values of one sender."""
        account = Account(self, sender[:_MAX_LABEL])
        try:
            yield account
        finally:
            account.record("unread", count=values - account.fates.total())

    def count(self, *fates: Fate) -> int:
        """How many values ended in one of these ways, or in any way."""
        return sum(count for line, count in self.values.items() if not fates or line.fate in fates)


@dataclass
class Account:
    ledger: Ledger = field(default_factory=Ledger)
    sender: str = ""
    fates: Counter[Fate] = field(default_factory=Counter)
    is_training: bool = False
    """Its values are read like any others, so that a feed can be tried, but are no patient's."""

    def record(
        self,
        fate: Fate,
        code: str = "",
        name: str = "",
        unit: str = "",
        test: str = "",
        *,
        count: int = 1,
    ) -> None:
        """Settle one value, or many of a table's column at once."""
        if count <= 0:
            return
        if self.is_training and fate == "used":
            fate = "training"
        lines = self.ledger.values
        line = Line(
            self.sender, fate, code[:_MAX_LABEL], name[:_MAX_LABEL], unit[:_MAX_LABEL], test
        )
        if len(lines) >= MAX_LINES and line not in lines:
            line = Line(self.sender, fate, test=test)
        lines[line] += count
        self.fates[fate] += count

    def record_part(
        self, kind: Literal["message", "row"], fate: Fate | None = None, *, count: int = 1
    ) -> None:
        """Settle a message or rows. By default the values recorded so far decide how."""
        if count > 0:
            telling: tuple[Fate, ...] = ("used", *LEFT_OUT, *NOT_PATIENT_BLOOD)
            fate = fate or next((each for each in telling if self.fates[each]), "not_needed")
            self.ledger.parts[Part(self.sender, kind, fate)] += count
