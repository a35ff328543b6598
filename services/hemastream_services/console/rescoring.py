"""Asks tile-qc to look at a case again: without one of its tubes, or with a model at last."""

from collections.abc import Iterator
from datetime import UTC, datetime

from hemastream.errors import InputError
from hemastream.flow.cases.samples import id_in_files
from hemastream.flow.scoring.selection import choose_model
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.storage.outbox import Outbox
from hemastream_schemas.base import content_id
from hemastream_schemas.reports import Report
from hemastream_schemas.tubes import RescoreRequested, TubeWithdrawn
from hemastream_services.common.resources import Resources
from hemastream_services.console.store.access import audit
from hemastream_services.console.store.flow.cases import find_report, keys_waiting_for_a_model

CHECK_EVERY_SECONDS = 2
BETWEEN_CASES_SECONDS = 0.2
"""Slower than cases are scored, so that today's do not queue behind the old ones."""


def withdraw_tube(outbox: Outbox, report: Report, tube_id: str, by: str) -> None:
    if all(tube.id != tube_id for tube in report.tubes):
        raise InputError("That tube is not in the case's latest report. Read the report again.")
    message = TubeWithdrawn(
        id=content_id("tube withdrawn", tube_id, report.revision),
        case_id=id_in_files(report.sample, report.case_id),
        tube_id=tube_id,
        at=datetime.now(UTC),
    )
    with outbox.transaction() as transaction:
        audit.record(transaction.connection, by, "withdraw tube", report.key)
        transaction.publish(message)


def rescore_when_models_change(resources: Resources, loop: Loop) -> None:
    """Also at each start, which covers a change made meanwhile. A repeat does no harm."""
    tried: set[str] = set()
    while loop.running():
        installed = resources.models.installed()
        in_use = {model.hash for model in installed if model.kind == "flow" and model.in_use}
        for request in rescore_requests(resources) if in_use - tried else ():
            resources.outbox.publish(request)
            loop.sleep(BETWEEN_CASES_SECONDS)
            if not loop.running():
                return
        tried = in_use
        loop.sleep(CHECK_EVERY_SECONDS)


def rescore_requests(resources: Resources) -> Iterator[RescoreRequested]:
    """For the unreviewed cases whose panel a model now knows, the newest first."""
    with resources.database.read() as connection:
        waiting = keys_waiting_for_a_model(connection)
    for key in waiting:
        with resources.database.read() as connection:
            # It may have been reviewed or erased while the others were asked for.
            report = (
                find_report(connection, key) if keys_waiting_for_a_model(connection, key) else None
            )
        if report and (model_hash := _model_for(resources, report)):
            yield RescoreRequested(
                id=content_id("rescore", report.id, model_hash),
                case_id=id_in_files(report.sample, report.case_id),
                sample=report.sample,
            )


def _model_for(resources: Resources, report: Report) -> str | None:
    tubes = [tube.description for tube in report.tubes]
    model = choose_model(resources.models.flow_models(), tubes)
    return model.hash if model and any(map(model.panel.recognise, tubes)) else None
