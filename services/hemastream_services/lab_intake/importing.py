"""Queues a file's results from outside the running service."""

import os
from pathlib import Path

from hemastream.errors import InputError
from hemastream.labs.intake.draft import Fault
from hemastream.labs.intake.files import stream_results
from hemastream.runtime.folder_watch import MESSAGES_PER_COMMIT
from hemastream_schemas.results import LabResult
from hemastream_services.lab_intake.desk import Desk


def import_file(desk: Desk, file: Path, site: str, *, historical: bool) -> tuple[int, list[Fault]]:
    """How many results were queued, and what could not be. A repeat changes nothing."""
    arrival = desk.arrival(
        historical=historical, file_name=os.fsencode(file.name).decode(errors="replace")
    )
    queued = 0
    batch: list[LabResult] = []
    faults: list[Fault] = []
    try:
        for outcome in stream_results(file, desk.sites, arrival, site):
            if not isinstance(outcome, LabResult):
                faults.append(outcome)
                continue
            batch.append(outcome)
            queued += 1
            if len(batch) == MESSAGES_PER_COMMIT:
                desk.outbox.publish(*batch)
                batch = []
    except InputError as error:
        faults.append(str(error))
    desk.outbox.publish(*batch)
    return queued, faults
