"""What order-matcher remembers about a number."""

from pydantic import AwareDatetime, Field

from hemastream.runtime.stages.stage import State
from hemastream_schemas.base import Patient, Record
from hemastream_schemas.orders import Order

STAGE = "order-matcher"


class Entry(Record):
    """An order, as all the messages about it leave it."""

    order: Order
    stated_at: AwareDatetime | None
    first_received_at: AwareDatetime
    received_at: AwareDatetime
    seen: tuple[str, ...]
    """The ids of its latest messages."""


class Sample(Record):
    """One use of the number as a case id."""

    patient: Patient | None
    acquired: tuple[str, ...]
    received_at: AwareDatetime
    """When its first tubes came."""
    case_revision: int
    revision: int = 0
    order: Order | None = None
    conflict: str = ""
    """These three are what the composer was last told."""
    question: str = ""
    """Names the count that was asked for."""


class NumberState(State):
    """No timer reads its `due_at`. It is when the state is deleted, unless a case comes first."""

    number: str
    entries: tuple[Entry, ...] = ()
    orders_expire_at: AwareDatetime | None = None
    samples: dict[int, Sample] = Field(default_factory=dict)
