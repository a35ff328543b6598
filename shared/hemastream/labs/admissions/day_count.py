"""A patient's white-cell count on one day, for a flow case that has asked to be kept informed."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from hemastream.labs.admissions.history import History
from hemastream.labs.admissions.reports import LabReport
from hemastream.labs.admissions.specimens import Specimen, gather_specimens
from hemastream_schemas.base import Record, content_id
from hemastream_schemas.orders import BloodCount, CountFound, CountWanted

WATCHED_FOR = timedelta(days=30)
MOST_WATCHES = 16
MOST_MERGES = 8
"""More can only be a circle."""
_WBC, _LYMPHOCYTES = "WBC_G_L", "Lymphocytes_G_L"


class Watch(Record):
    wanted: CountWanted
    answer: CountFound | None = None


def with_watch(watches: Sequence[Watch], wanted: CountWanted) -> tuple[Watch, ...]:
    """Whoever asks again is answered again."""
    others = (each for each in watches if each.wanted.question != wanted.question)
    return (*others, Watch(wanted=wanted))[-MOST_WATCHES:]


def answer_watches(
    watches: Sequence[Watch], history: History, now: datetime
) -> tuple[tuple[Watch, ...], list[CountFound | CountWanted]]:
    """The watches that go on, and the answers that changed. A merged record hands them over."""
    current = [each for each in watches if now - each.wanted.received_at <= WATCHED_FOR]
    if history.is_merged and history.merge:
        moved = {"patient": history.merge.survivor}
        return (), [
            wanted.model_copy(update=moved | {"merges_followed": wanted.merges_followed + 1})
            for wanted in (each.wanted for each in current)
            if wanted.merges_followed < MOST_MERGES
        ]
    specimens = gather_specimens(list(history.reports)) if current else []
    after = tuple(_answered(each, history.reports, specimens, now) for each in current)
    changed = (new for old, new in zip(current, after, strict=True) if new is not old)
    return after, [each.answer for each in changed if each.answer]


def _answered(
    watch: Watch, reports: Sequence[LabReport], specimens: Sequence[Specimen], now: datetime
) -> Watch:
    wanted, before = watch.wanted, watch.answer
    if before and before.count and _is_forgotten(before.count, reports):
        return watch
    count, no_count = count_on_day(specimens, wanted.collected_at)
    if before and (before.count, before.no_count) == (count, no_count):
        return watch
    answer = CountFound(
        id=content_id("count_found", wanted.question, count, no_count, now),
        number=wanted.number,
        question=wanted.question,
        count=count,
        no_count=no_count,
        received_at=now,
    )
    return Watch(wanted=wanted, answer=answer)


def _is_forgotten(count: BloodCount, reports: Sequence[LabReport]) -> bool:
    """A history sheds its old specimens, which is no cancellation."""
    time = count.collected_at.timestamp()
    return not any(
        _WBC in each.values
        and (each.collected == time or (each.collected is None and each.specimen == count.specimen))
        for each in reports
    )


def count_on_day(specimens: Sequence[Specimen], when: datetime) -> tuple[BloodCount | None, str]:
    """The usable count of that calendar day that was drawn nearest to `when`, or why none."""
    drawn = {
        each: at
        for each in specimens
        if each.collected is not None
        and (_WBC in each.current or _WBC in each.withdrawn or "Count_unusable" in each.current)
        and (at := datetime.fromtimestamp(each.collected, UTC).astimezone(when.tzinfo)).date()
        == when.date()
    }
    nearest_first = sorted(drawn, key=lambda each: abs(drawn[each] - when))
    for specimen in nearest_first:
        if not _fault_of(specimen):
            values = specimen.values
            count = BloodCount(
                wbc=values[_WBC],
                lymphocytes=_lymphocytes(specimen),
                collected_at=drawn[specimen],
                specimen=specimen.name,
                status=specimen.current[_WBC].status,
            )
            return count, ""
    if nearest_first:
        return None, _fault_of(nearest_first[0])
    return None, "no white-cell count from the day of collection has been received"


def _fault_of(specimen: Specimen) -> str:
    if specimen.values.get("Specimen_rejected"):
        return "the specimen of that day’s blood count was rejected"
    if _WBC in specimen.withdrawn:
        return "that day’s white-cell count was cancelled"
    if _WBC not in specimen.current:
        return "that day’s white-cell count could not be read"
    if _is_bound(specimen, _WBC):
        return "that day’s white-cell count is beyond the analyser’s range"
    return ""


def _lymphocytes(specimen: Specimen) -> float | None:
    values = specimen.values
    if _LYMPHOCYTES in values:
        return None if _is_bound(specimen, _LYMPHOCYTES) else values[_LYMPHOCYTES]
    percent = values.get("Lymphocytes_percent")
    return None if percent is None else round(values[_WBC] * percent / 100, 3)


def _is_bound(specimen: Specimen, analyte: str) -> bool:
    return analyte in (specimen.current[analyte].comparators or ())
