"""Clinical metrics, counted from the messages that a service has committed."""

from collections.abc import Sequence

from hemastream.runtime.outbox import Envelope


def observe(envelopes: Sequence[Envelope]) -> None:
    """Called after each commit that published something. It must never raise."""
