"""An order from the laboratory system, on its way to a case, and the blood count of its day."""

from datetime import date
from typing import Literal

from pydantic import AwareDatetime

from hemastream_schemas.base import Message, Patient, Record, case_key
from hemastream_schemas.patients import Detail
from hemastream_schemas.results import ResultStatus
from hemastream_schemas.tubes import CaseMessage

MOST_OTHER_NUMBERS = 4

Sex = Literal["female", "male", "other", "unknown"]
OrderAction = Literal["new", "changed", "cancelled"]


class BloodCount(Record):
    """The white cells of one specimen, in 10^9/L."""

    wbc: float
    lymphocytes: float | None = None
    collected_at: AwareDatetime
    specimen: str = ""
    status: ResultStatus = "final"


class Order(Record):
    """Blank means not stated."""

    placer_number: Detail = ""
    filler_number: Detail = ""
    accession_number: Detail = ""
    specimen_number: Detail = ""
    other_numbers: tuple[Detail, ...] = ()
    """Such as its containers', and identifiers of no stated type."""
    patient: Patient | None = None
    """Only a change or a cancellation may lack it. An order on a report always has one."""
    visit: Detail = ""
    name: Detail = ""
    """As `Family, Given`. Blank unless `store_names` is on."""
    born: date | None = None
    sex: Sex | None = None
    test_code: Detail = ""
    test_name: Detail = ""
    test_system: Detail = ""
    is_flow: bool = False
    """The site's settings or the test's name say that it asks for flow cytometry."""
    specimen_code: Detail = ""
    specimen_type: Detail = ""
    """In the sender's words, else its code."""
    is_blood: bool | None = None
    """None if the specimen's type is not stated, or not understood."""
    collected_at: AwareDatetime | None = None
    requester: Detail = ""
    sender: Detail = ""
    """The name that its site's settings go by."""
    reference: Detail = ""
    """`ServiceRequest/id`, if it came by FHIR."""
    cancelled: bool = False
    count: BloodCount | None = None
    """The patient's count on the day of collection, once the order has met its case."""
    no_count: str = ""
    """Why there is none."""

    @property
    def numbers(self) -> tuple[str, ...]:
        """Any of these may be the id of its case."""
        own = self.accession_number, self.filler_number, self.placer_number, self.specimen_number
        return tuple(dict.fromkeys(filter(None, (*own, *self.other_numbers))))

    @property
    def addresses(self) -> tuple[str, ...]:
        """A later message may name it by any one of these."""
        return (*self.numbers, self.reference) if self.reference else self.numbers


class CloneCount(Record):
    """Clonal B cells in blood, in 10^9/L."""

    value: float | None = None
    """Their share of the leucocytes times the WBC. None if it cannot be given."""
    share: float | None = None
    by_lymphocytes: float | None = None
    """As a check: their share of the lymphocytes times the count's lymphocytes."""
    level: Literal["below", "reached", "uncertain"] | None = None
    """Against the 5 x10^9/L that separates MBL from CLL."""
    statement: str
    """The count, what it rests on and what it means; or why there is none."""


class AboutNumber(Message):
    """Keyed as the case is whose files have this number for their id."""

    number: str

    @property
    def key(self) -> str:
        return case_key(self.number)


class OrderReceived(AboutNumber):
    """What one message says of one order. It is sent once under each of the order's numbers."""

    kind: Literal["order_received"] = "order_received"
    order: Order
    action: OrderAction
    stated_at: AwareDatetime | None = None
    """By the sender's clock."""
    relayed: bool = False
    """It was passed on from another of the order's numbers, since it did not name this one."""
    received_at: AwareDatetime


class SampleSeen(AboutNumber):
    """Tubes have come under this id."""

    kind: Literal["sample_seen"] = "sample_seen"
    sample: int
    revision: int
    patient: Patient | None
    acquired: tuple[str, ...]
    """As the instrument wrote it, for each tube."""
    received_at: AwareDatetime


class CountWanted(Message):
    """Asks for a patient's blood count on one day, and for each later change to it."""

    kind: Literal["count_wanted"] = "count_wanted"
    patient: Patient
    number: str
    question: str
    """Repeated in each answer."""
    collected_at: AwareDatetime
    """Its offset decides where the day begins."""
    merges_followed: int = 0
    received_at: AwareDatetime

    @property
    def key(self) -> str:
        return self.patient.key


class CountFound(AboutNumber):
    kind: Literal["count_found"] = "count_found"
    question: str
    count: BloodCount | None
    no_count: str = ""
    received_at: AwareDatetime
    """Of the message that led to this answer."""


class OrderedCase(CaseMessage):
    """A case's order as it now stands, with its count."""

    kind: Literal["ordered_case"] = "ordered_case"
    revision: int
    """Rises with each change. It is not the case's revision."""
    order: Order | None
    conflict: str = ""
    """Why no order can be trusted to be this case's. It names nobody."""
    received_at: AwareDatetime
    """Of the message that led to this change."""
