"""Erases the notifications about a patient that are still queued."""

from hemastream_services.alert_feed.delivery import queue
from hemastream_services.common.removal import Erasure

MIGRATIONS = queue.MIGRATIONS


def erase(request: Erasure) -> None:
    theirs = queue.deliveries.c.patient.in_(request.keys)
    request.connection.execute(queue.deliveries.delete().where(theirs))
