"""How far a report has come on its way to a receiver."""

from typing import Literal

from pydantic import AwareDatetime

from hemastream_schemas.tubes import CaseMessage

DeliveryState = Literal["waiting", "failing", "delivered", "refused", "withheld"]


class ReportDelivery(CaseMessage):
    kind: Literal["report_delivery"] = "report_delivery"
    revision: int
    receiver: str
    attempt: int
    """0 before the first. For a revision and a receiver, the highest is the latest news."""
    state: DeliveryState
    """A `failing` one is tried again. One that is `refused` or `withheld` needs a person."""
    reason: str = ""
    at: AwareDatetime
