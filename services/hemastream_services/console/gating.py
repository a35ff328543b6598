"""Opens a case's tubes for gating, and measures a reviewer's gates from the stored events."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from threading import Lock

from hemastream.errors import InputError
from hemastream.flow.gates import GateableTube
from hemastream.flow.preparation.panel import Panel, ScaleMode
from hemastream.flow.scoring.overviewing import tube_names
from hemastream_schemas.cases import StoredTube
from hemastream_schemas.gates import DrawnGate, Gate
from hemastream_schemas.reports import Report
from hemastream_services.common.resources import Resources
from hemastream_services.console.store.flow.cases import find_report
from hemastream_services.console.store.flow.review_log import reviews_of
from hemastream_services.console.store.flow.reviews import Verdict

_TUBES_KEPT_OPEN = 4
_opening = Lock()
"""A page asks for many plots of a tube at once, and it should be read only once."""


def named_tubes(resources: Resources, report: Report) -> dict[str, StoredTube]:
    """By their names in the report. Tubes of two patients are not gated."""
    if report.status == "conflict":
        return {}
    return dict(zip(tube_names(report, _panel(resources, report)), report.all_tubes, strict=True))


def open_tube(resources: Resources, report: Report, tube: str) -> GateableTube:
    """`tube` is its name or its id."""
    tubes, panel = named_tubes(resources, report), _panel(resources, report)
    for name, stored in tubes.items():
        if tube in (name, stored.id):
            with _opening:
                scale = panel.scale if panel else "auto"
                return _opened(resources, name, stored.model_dump_json(), scale)
    raise InputError(f"The report has no such tube to gate. It has: {', '.join(tubes) or 'none'}.")


def measure_gates(
    resources: Resources, report: Report, gates: Sequence[Gate]
) -> tuple[DrawnGate, ...]:
    """Only a gate's name and outline are taken from the sender."""
    for name, count in Counter(gate.name for gate in gates).items():
        if count > 1:
            raise InputError(f"Two gates are named “{name}”.")
    return tuple(_measured(resources, report, gate) for gate in gates)


def gates_of_verdict(
    resources: Resources, case_key: str, verdict: Verdict
) -> tuple[DrawnGate, ...]:
    """Measured in the revision that the reviewer saw. Nothing in a rejected sample is a result."""
    if not (verdict.gates and verdict.sample_accepted):
        return ()
    with resources.database.read() as connection:
        seen = find_report(connection, case_key, verdict.revision)
    if seen is None:
        raise InputError(f"The case has no revision {verdict.revision}.")
    return measure_gates(resources, seen, verdict.gates)


def _measured(resources: Resources, report: Report, gate: Gate) -> DrawnGate:
    refusal = f"The gate “{gate.name}” cannot be measured."
    if gate.tube_id not in {tube.id for tube in report.all_tubes}:
        raise InputError(f"{refusal} Its tube is not in this revision of the report.")
    try:
        return open_tube(resources, report, gate.tube_id).measure(gate)
    except InputError as error:
        if earlier := _as_reviewed(resources, report, gate):
            return earlier
        raise InputError(f"{refusal} {error}") from error


def _as_reviewed(resources: Resources, report: Report, gate: Gate) -> DrawnGate | None:
    """So that an amendment can keep a gate after its events have expired."""
    with resources.database.read() as connection:
        reviews = reviews_of(connection, report)
    earlier = (drawn for review in reviews for drawn in review.as_review().gates)
    return next((drawn for drawn in earlier if dict(gate).items() <= dict(drawn).items()), None)


@lru_cache(_TUBES_KEPT_OPEN)
def _opened(resources: Resources, name: str, stored_json: str, scale: ScaleMode) -> GateableTube:
    """The tube comes as JSON because its record cannot be hashed."""
    try:
        tube = resources.load_tube(StoredTube.model_validate_json(stored_json))
    except InputError as error:
        raise InputError(
            f"The events of tube {name} are lost or no longer kept. {error}"
        ) from error
    return GateableTube(name, tube, scale)


def _panel(resources: Resources, report: Report) -> Panel | None:
    if report.model:
        with suppress(InputError):  # The events can be gated after their model has been removed.
            return resources.models.flow_model(report.model).panel
    return None
