"""The review form's gates, which travel in one field as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from hemastream.errors import InputError
from hemastream_schemas.gates import MOST_GATES, Gate
from hemastream_schemas.reports import Report
from hemastream_services.console.store.flow.review_log import LoggedReview

_GATES: TypeAdapter[tuple[Gate, ...]] = TypeAdapter(
    Annotated[tuple[Gate, ...], Field(max_length=MOST_GATES)]
)


@dataclass(frozen=True)
class OfferedGates:
    field: str
    left_out: Sequence[str] = ()
    """The names of earlier gates whose tubes are no longer the case's."""


def read_gates(field: str) -> tuple[Gate, ...]:
    try:
        return _GATES.validate_json(field)
    except ValidationError as error:
        raise InputError(f"The gates cannot be read. {error.errors()[0]['msg']}.") from error


def offered_gates(report: Report, reviews: Sequence[LoggedReview]) -> OfferedGates:
    """Those of the last review, without their measurements."""
    earlier = reviews[0].as_review().gates if reviews else ()
    tube_ids = {tube.id for tube in report.all_tubes}
    kept = tuple(gate for gate in earlier if gate.tube_id in tube_ids)
    left_out = [gate.name for gate in earlier if gate not in kept]
    return OfferedGates(_GATES.dump_json(kept).decode(), left_out)
