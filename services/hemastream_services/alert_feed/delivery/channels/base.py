"""What a channel is given to send, be it about a patient or about Hemastream itself."""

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
    incident: str
    """What an on-call service files it under."""
    ends_incident: bool = False
    former_incident: str | None = None
    """One that this notice takes the place of."""


class Channel(NamedTuple):
    send: Callable[[Notice], None]
    fault: str = ""
    """Why it can never work. That is reported, but must not stop the other channels."""


class DeliveryError(Exception):
    """The text is safe to log and to store."""
