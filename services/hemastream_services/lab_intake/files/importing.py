"""Queues a file's results from outside the running service."""

import os
from collections.abc import Iterator
from pathlib import Path

from hemastream.errors import InputError
from hemastream.faults import Fault
from hemastream.labs.intake.accounting.feeds import record_refusal
from hemastream.labs.intake.files import stream_results
from hemastream.runtime.stages.bulk import LIVE_MESSAGES, send_in_batches
from hemastream_schemas.base import Message
from hemastream_services.lab_intake.feeds.statistics import IMPORT
from hemastream_services.lab_intake.publisher import IntakePublisher
from hemastream_services.lab_intake.store.ledgers import DeliveryLedger


def import_file(
    publisher: IntakePublisher, file: Path, site: str, *, historical: bool
) -> tuple[int, list[str]]:
    """How many results and events were queued, and what could not be. A repeat changes nothing."""
    arrival = publisher.arrival(
        historical=historical, file_name=os.fsencode(file.name).decode(errors="replace")
    )
    queued = 0
    faults: list[str] = []

    def messages() -> Iterator[Message]:
        nonlocal queued
        try:
            for outcome in stream_results(file, publisher.sites, arrival, site):
                if isinstance(outcome, Fault):
                    faults.append(str(outcome))
                else:
                    queued += 1
                    yield outcome
        except InputError as error:
            faults.append(str(error))
            record_refusal(arrival.ledger, site)
        publisher.record(DeliveryLedger(IMPORT, arrival.received_at, arrival.ledger))

    send_in_batches(publisher.outbox, messages(), live=0 if historical else LIVE_MESSAGES)
    return queued, faults
