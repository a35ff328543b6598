"""What a case or patient leaves outside the console's tables."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from sqlalchemy import ColumnElement, Connection, exists, select

from hemastream.flow.report import report_stem
from hemastream.runtime.stages.states import DamagedStateError, parse_state, read_states, state_rows
from hemastream.runtime.storage.database import upsert
from hemastream.runtime.storage.tables import states
from hemastream_schemas.base import Patient, case_key
from hemastream_services.app.settings import Settings
from hemastream_services.common.resources import Resources
from hemastream_services.console.store.tables import blobs
from hemastream_services.console.store.tables import cases as case_rows
from hemastream_services.tile_qc.samples import case_id_of, reused_id_of
from hemastream_services.tile_qc.state import CaseState, ReceivedTube


def remove_states(
    connection: Connection, resources: Resources, which: ColumnElement[bool]
) -> list[str]:
    """With them go events that no report refers to, such as a tube that was run again.

    Returns the ids of the cases among them.
    """
    cases = remove_unreported_events(connection, resources, which)
    connection.execute(states.delete().where(which))
    return cases


def remove_unreported_events(
    connection: Connection, resources: Resources, which: ColumnElement[bool]
) -> list[str]:
    cases = list(_joins(connection, which))
    for case in cases:
        in_use = connection.scalars(select(blobs.c.digest).where(blobs.c.digest.in_(case.chunks)))
        resources.event_store.delete(case.chunks - set(in_use))
    return [case.case_id for case in cases]


def remove_from_shared_cases(
    connection: Connection, resources: Resources, whom: Patient
) -> list[str]:
    """Take a patient's tubes out of cases whose id another patient has too."""
    cases = [
        case
        for case in _joins(connection, _mentions(whom))
        if any(tube.patient not in (None, whom) for tube in case.tubes)
    ]
    for case in cases:
        _keep_only(connection, resources, case, [t for t in case.tubes if t.patient != whom])
    return [case.case_id for case in cases]


def remove_samples(
    connection: Connection, resources: Resources, whom: Patient | str, case_ids: Collection[str]
) -> set[str]:
    """Take erased cases out of the states of ids that were used for several samples.

    Returns the keys of the states that must stay, or a later sample would take a shown case's id.
    """
    which: ColumnElement[bool] = states.c.key.in_(
        [case_key(each) for each in {*case_ids, *map(reused_id_of, case_ids)}]
    )
    if isinstance(whom, Patient):
        which |= _mentions(whom)
    staying = set()
    for case in list(_joins(connection, which)):
        if all(tube.sample in (None, 1) for tube in case.tubes):
            continue
        erased = {
            tube.sample
            for tube in case.tubes
            if tube.patient == whom or case_id_of(tube.sample or 1, case.case_id) in case_ids
        }
        others = [
            tube
            for tube in case.tubes
            if tube.sample not in erased
            or (isinstance(whom, Patient) and tube.patient not in (None, whom))
        ]
        if others:
            _keep_only(connection, resources, case, others)
            staying.add(case_key(case.case_id))
        else:
            remove_states(connection, resources, states.c.key == case_key(case.case_id))
    return staying


def with_shown_samples(connection: Connection, which: ColumnElement[bool]) -> list[str]:
    """The keys of those states that have a later sample which the console still shows."""
    keys = []
    for case in _joins(connection, which):
        later = {tube.sample for tube in case.tubes if tube.sample and tube.sample > 1}
        shown = case_rows.c.case_key.in_([case_key(case_id_of(n, case.case_id)) for n in later])
        if later and connection.scalar(select(exists().where(shown))):
            keys.append(case_key(case.case_id))
    return keys


def _mentions(whom: Patient) -> ColumnElement[bool]:
    return states.c.value.contains(whom.model_dump_json(), autoescape=True)


def _keep_only(
    connection: Connection, resources: Resources, case: CaseState, tubes: Sequence[ReceivedTube]
) -> None:
    kept = frozenset(digest for tube in tubes for digest in tube.stored.chunks)
    resources.event_store.delete(case.chunks - kept)
    patient = next((tube.patient for tube in reversed(tubes) if tube.patient), None)
    left = {"tubes": tuple(tubes), "chunks": case.chunks & kept, "patient": patient}
    rows = state_rows("tile-qc", {case_key(case.case_id): case.model_copy(update=left)})
    connection.execute(upsert(connection, states), rows)


def _joins(connection: Connection, which: ColumnElement[bool]) -> Iterator[CaseState]:
    """A damaged one is passed over, so that it can still be erased."""
    keys = connection.scalars(select(states.c.key).where(which, states.c.stage == "tile-qc")).all()
    for key in keys:
        for value in read_states(connection, "tile-qc", [key]).values():
            with suppress(DamagedStateError):
                yield parse_state(CaseState, value)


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
