"""An admission's score is that of its most urgent view, and among equals of the earliest.

So deterioration raises an alert, and a transfusion does not retract one. A view keeps the urgency
that it was first given, so a change of model neither pages nor retracts on old values.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from hemastream.labs.admissions.history import AssessedStay, Published
from hemastream.labs.admissions.reports import fingerprint
from hemastream.labs.admissions.stays import Stay
from hemastream.labs.admissions.views import View, views_of
from hemastream_schemas.assessments import Assessment
from hemastream_schemas.scores import URGENCY

MOST_NOTES = 40
_LATER_NOTE = "These values are from later in the admission: the earliest were less urgent."


class Model(Protocol):
    @property
    def hash(self) -> str: ...

    def assess(self, values: Mapping[str, float], /) -> Assessment: ...


@dataclass
class Assessor:
    """Asks the model only about the views that have not been assessed."""

    model: Model
    earlier: Mapping[str, int]
    estimated: Collection[str] = ()
    urgencies: dict[str, int] = field(default_factory=dict)
    _assessments: dict[str, Assessment] = field(default_factory=dict)

    def assess(self, stay: Stay) -> AssessedStay:
        views = views_of(stay)
        deciding = max(views, key=self._rank if self.estimated else self.urgency)
        notes = deciding.notes(stay)[:MOST_NOTES]
        if deciding is not views[0]:
            notes = _LATER_NOTE, *notes
        return AssessedStay(stay, views, deciding, self.urgency(deciding), notes)

    def urgency(self, view: View) -> int:
        key = view.key
        if key not in self.urgencies:
            known = self.earlier.get(key)
            self.urgencies[key] = self.urgency_today(view) if known is None else known
        return self.urgencies[key]

    def urgency_today(self, view: View) -> int:
        return URGENCY[self.assessment(view).action]

    def assessment(self, view: View) -> Assessment:
        if view.key not in self._assessments:
            self._assessments[view.key] = self.model.assess(view.values)
        return self._assessments[view.key]

    def is_less_urgent_today(self, assessed: AssessedStay) -> bool:
        return self.urgency_today(assessed.deciding) < assessed.urgency

    def reassess(self, assessed: AssessedStay) -> AssessedStay:
        """An urgency above what is published would hide the next view that reaches it."""
        for view in assessed.views:
            self.urgencies[view.key] = min(self.urgency(view), self.urgency_today(view))
        return self.assess(assessed.stay)

    def is_historical(self, assessed: AssessedStay) -> bool:
        """A live result that needs no action does not page anyone about an imported one."""
        if not assessed.deciding.historical:
            return False
        calling = [view for view in assessed.views if self.urgency(view)]
        return all(view.historical for view in calling or assessed.views)

    def summary(self, assessed: AssessedStay, replaces: tuple[str, ...]) -> Published:
        view, historical = assessed.deciding, self.is_historical(assessed)
        mark = fingerprint(view.key, assessed.notes, historical, view.specimen.collected, replaces)
        return Published(mark, view.specimen.time, replaces, view.key)

    def _rank(self, view: View) -> tuple[int, bool]:
        """An estimate may be too high, so it yields to a view that is surely as urgent."""
        urgency = self.urgency(view)
        return urgency, urgency > 0 and view.key not in self.estimated
