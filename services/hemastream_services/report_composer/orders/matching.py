"""Picks a sample's order among those that bear its id. In doubt it picks none, and says why."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, time, timedelta

from hemastream.dates import possible_days
from hemastream.flow.cases.samples import JOIN_DAYS
from hemastream.flow.report.ordering import OTHER_PATIENT, is_for
from hemastream_schemas.orders import Order
from hemastream_schemas.patients import MAX_DETAIL_CHARS
from hemastream_services.report_composer.orders.state import Entry, Sample

SEVERAL_PATIENTS = (
    "Orders for several patients have this case’s number, and the tubes name no patient. "
    "None was used. Check whose sample this is."
)
OTHER_DATE = (
    "An order has this case’s number, but its date does not fit the tubes, which name no patient. "
    "It was not used. Check the case id, the collection time and the instrument’s date."
)
_DAY = timedelta(days=1)
_WEEK = timedelta(days=JOIN_DAYS)


def by_sample(
    entries: Sequence[Entry], samples: Mapping[int, Sample], keep_for: timedelta
) -> dict[int, list[Entry]]:
    """Since ids are reused, each order goes to the one sample that it fits best, if any."""
    found: dict[int, list[Entry]] = {number: [] for number in samples}
    for entry in entries:
        fits = [
            (
                not is_for(entry.order, sample.patient),
                not _dates_agree(entry, sample, keep_for),
                abs(sample.received_at - (entry.order.collected_at or entry.first_received_at)),
                number,
            )
            for number, sample in samples.items()
            if entry.order.patient and _may_belong(entry, sample, keep_for)
        ]
        if fits:
            found[min(fits)[-1]].append(entry)
    return found


def choose(
    entries: Sequence[Entry], sample: Sample, keep_for: timedelta
) -> tuple[Order | None, str]:
    """The order, or else the conflict. The entries come in order of their latest message."""
    dated = [each for each in entries if _dates_agree(each, sample, keep_for)]
    orders = [each.order for each in dated or entries]
    theirs = [each for each in orders if is_for(each, sample.patient)]
    if not theirs:
        return None, "" if all(each.cancelled for each in orders) else OTHER_PATIENT
    theirs = [each for each in theirs if each.is_flow] or theirs
    theirs = [each for each in theirs if not each.cancelled] or theirs
    if len({each.patient for each in theirs}) > 1:
        return None, SEVERAL_PATIENTS
    if not (dated or sample.patient):
        return None, OTHER_DATE
    order = theirs[-1]
    if len({each.is_blood for each in theirs if each.specimen_type}) > 1:
        # Blood and marrow were sent under one number, and nothing says which these tubes hold.
        kinds = " or ".join(dict.fromkeys(e.specimen_type for e in theirs if e.specimen_type))
        unsure = {"is_blood": None, "specimen_code": "", "specimen_number": ""}
        order = order.model_copy(update=unsure | {"specimen_type": kinds[:MAX_DETAIL_CHARS]})
    return order, ""


def _may_belong(entry: Entry, sample: Sample, keep_for: timedelta) -> bool:
    collected_at = entry.order.collected_at
    if collected_at and collected_at > sample.received_at + _DAY:
        return False
    came_together = -_WEEK <= sample.received_at - entry.first_received_at <= keep_for
    return came_together or _dates_agree(entry, sample, keep_for)


def _dates_agree(entry: Entry, sample: Sample, keep_for: timedelta) -> bool:
    """By the instrument's date if there is one, since an archive's tubes arrive years later."""
    days = {day for written in sample.acquired for day in possible_days(written)}
    runs = [datetime.combine(day, time(12), UTC) for day in days] or [sample.received_at]
    if collected_at := entry.order.collected_at:
        # The instrument's day has no zone, so its noon may be more than a day off.
        return any(-1.5 * _DAY <= run - collected_at <= _WEEK for run in runs)
    return any(-_WEEK <= run - entry.first_received_at <= keep_for for run in runs)
