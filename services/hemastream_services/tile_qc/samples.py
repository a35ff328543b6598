"""Tells apart the samples that share a case id, since laboratories use their ids again."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from hemastream.dates import possible_days
from hemastream_services.tile_qc.state import ReceivedTube


def assign_samples(tubes: Iterable[ReceivedTube], within: timedelta) -> tuple[ReceivedTube, ...]:
    """A tube without a sample joins the latest one that it fits, or else starts the next."""
    assigned: list[ReceivedTube] = []
    samples: dict[int, list[ReceivedTube]] = {}
    for tube in tubes:
        fitting = (n for n in reversed(samples) if _fits(tube, samples[n], within))
        number = tube.sample or next(fitting, max(samples, default=0) + 1)
        assigned.append(tube if tube.sample else tube.model_copy(update={"sample": number}))
        samples.setdefault(number, []).append(tube)
    return tuple(assigned)


def case_id_of(sample: int, case_id: str) -> str:
    return case_id if sample == 1 else f"{case_id} ({sample})"


def reused_id_of(case_id: str) -> str:
    """The id in the files, if `case_id_of` made this one for a later sample."""
    return case_id.rpartition(" (")[0] or case_id


def _fits(tube: ReceivedTube, sample: Sequence[ReceivedTube], within: timedelta) -> bool:
    """By arrival, and by the instrument's date too, since an archive arrives all at once."""
    # Where a date could be read either way, a tube may complete a case but not replace a result.
    enough = all if any(other.markers == tube.markers for other in sample) else any
    return all(
        abs(tube.received_at - other.received_at) <= within
        and enough([gap <= within for gap in _possible_gaps(tube, other)] or [True])
        for other in sample
    )


def _possible_gaps(first: ReceivedTube, second: ReceivedTube) -> list[timedelta]:
    days = (possible_days(tube.stored.description.acquired) for tube in (first, second))
    return [abs(one - other) for one, other in zip(*days, strict=False)]
