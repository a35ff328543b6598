"""Divides a patient's specimens among admissions."""

from collections.abc import Sequence
from typing import NamedTuple

from hemastream.labs.admissions.reports import DAY
from hemastream.labs.admissions.specimens import Specimen
from hemastream_schemas.base import Patient, content_id

NEAR_A_VISIT = 3 * DAY
FRESH_FOR = 3 * DAY
"""Last week's normal fibrinogen must not reassure anyone about today's blood count.

Nor may next month's low fibrinogen make an alert of it.
"""

Span = tuple[float, float]


class Stay(NamedTuple):
    visit: str
    specimens: list[Specimen]
    """In order of collection."""
    lent: tuple[Specimen, ...] = ()
    """From other stays: a patient who is admitted, or called back, still has a blood count."""

    @property
    def with_lent(self) -> list[Specimen]:
        """In order of collection."""
        if not self.lent:
            return self.specimens
        return sorted((*self.lent, *self.specimens), key=lambda each: each.time)

    @property
    def span(self) -> Span:
        return self.specimens[0].time, self.specimens[-1].time

    def admission_id(self, patient: Patient) -> str:
        """From the visit number, or else the first day."""
        name = self.visit or int(self.specimens[0].time // DAY)
        if self.lent and self.lent[-1].time // DAY == name:
            # The stay before the discharge may have begun on the same day.
            return content_id("admission", patient.authority, patient.id, name, self.span[0])
        return content_id("admission", patient.authority, patient.id, name)


def divide_into_stays(
    specimens: Sequence[Specimen],
    gap: float,
    unbroken: Sequence[Span],
    discharges: Sequence[float] = (),
) -> list[Stay]:
    """A visit number is a stay. Without one, a discharge or a `gap` in the results ends it.

    `unbroken` spans had no such gap before some of their specimens were forgotten.
    """
    spans: dict[str, Span] = {}
    for each in specimens:
        if each.visit:
            spans[each.visit] = spans.get(each.visit, (each.time,))[0], each.time
    visits = {visit: Stay(visit, []) for visit in spans}
    unnumbered: list[Stay] = []
    for each in specimens:
        if visit := each.visit or _nearest_visit(each.time, spans):
            visits[visit].specimens.append(each)
        elif not unnumbered or not _continues(unnumbered[-1].span[1], each.time, gap, unbroken):
            unnumbered.append(Stay("", [each]))
        elif discharges and any(unnumbered[-1].span[1] <= end < each.time for end in discharges):
            earlier = (*unnumbered[-1].lent, *unnumbered[-1].specimens)
            lent = tuple(one for one in earlier if each.time - one.time <= FRESH_FOR)
            unnumbered.append(Stay("", [each], lent))
        else:
            unnumbered[-1].specimens.append(each)
    numbered = list(visits.values())
    if len(numbered) > 1:
        numbered = [_borrowing(stay, numbered) for stay in numbered]
    return [*numbered, *unnumbered]


def _borrowing(stay: Stay, visits: Sequence[Stay]) -> Stay:
    """An emergency department and a ward often give one illness two visit numbers.

    A visit borrows nothing from after its end, or both would page for the same values.
    """
    start, end = stay.span
    others = (each for other in visits if other is not stay for each in other.specimens)
    return stay._replace(
        lent=tuple(each for each in others if start - FRESH_FOR <= each.time <= end)
    )


def _nearest_visit(time: float, spans: dict[str, Span]) -> str:
    """Analysers at the bedside seldom know the visit number that the main laboratory sends."""
    distances = ((max(start - time, time - end, 0), visit) for visit, (start, end) in spans.items())
    distance, visit = min(distances, default=(0, ""))
    return visit if distance <= NEAR_A_VISIT else ""


def _continues(last: float, time: float, gap: float, unbroken: Sequence[Span]) -> bool:
    return time - last <= gap or any(start <= last and time <= end for start, end in unbroken)
