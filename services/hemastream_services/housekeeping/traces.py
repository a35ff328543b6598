"""What a case or patient leaves outside the console's tables."""

from collections.abc import Collection, Iterable

from sqlalchemy import ColumnElement, Connection, select

from hemastream.flow.report import report_stem
from hemastream.runtime.tables import states
from hemastream_services.console.store.tables import blobs
from hemastream_services.resources import Resources
from hemastream_services.settings import Settings
from hemastream_services.tile_qc.state import CaseState


def remove_states(
    connection: Connection, resources: Resources, which: ColumnElement[bool]
) -> list[str]:
    """With them go events that no report refers to, such as a tube that was run again.

    Returns the ids of the cases among them.
    """
    joins = connection.scalars(select(states.c.value).where(which, states.c.stage == "tile-qc"))
    cases = [CaseState.model_validate_json(value) for value in joins]
    for case in cases:
        in_use = connection.scalars(select(blobs.c.digest).where(blobs.c.digest.in_(case.chunks)))
        resources.event_store.delete(case.chunks - set(in_use))
    connection.execute(states.delete().where(which))
    return [case.case_id for case in cases]


def remove_files(
    settings: Settings, resources: Resources, case_ids: Iterable[str], hashes: Collection[str]
) -> None:
    """Call before the rows that name the files are committed away, so that a crash strands none."""
    resources.event_store.delete(hashes)
    folder = settings.reports.folder_in(resources.data_dir)
    for case_id in case_ids:
        stem = report_stem(folder, case_id)
        for suffix in (".html", ".json"):
            stem.with_suffix(suffix).unlink(missing_ok=True)
