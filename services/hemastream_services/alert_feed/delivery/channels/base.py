"""What a channel is, and the notice that it sends about a patient or about an outage."""

from collections.abc import Callable
from typing import Any, NamedTuple

TIMEOUT_SECONDS = 10


class Notice(NamedTuple):
    id: str
    """The same for every attempt."""
    title: str
    text: str
    payload: dict[str, Any]
    """For the webhook."""
    urgent: bool
    alert_id: str
    raised_in: int
    """The revision in which the alert was last raised."""
    formerly_raised_in: int | None
    """If this notice raises it again, the revision that did so before."""
    ends_incident: bool


class Channel(NamedTuple):
    send: Callable[[Notice], None]
    """Returns once the notice is accepted, or raises `DeliveryError`."""
    fault: str = ""
    """Why it can never work. That is reported, but must not stop the other channels."""
