"""An admission's score is that of its most urgent view, and among equals of the earliest.

So deterioration raises an alert, and a transfusion does not retract one. A view keeps the urgency
that it was first given, so a change of model neither pages nor retracts on old values. One that
has context keeps a second urgency, so that it pages after all if the earlier count is cancelled.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from hemastream.labs.admissions.context import Past
from hemastream.labs.admissions.history import AssessedStay, Published
from hemastream.labs.admissions.reports import fingerprint
from hemastream.labs.admissions.stays import Stay
from hemastream.labs.admissions.views import View, views_of
from hemastream.labs.rules.context import Context
from hemastream.labs.rules.moving import BENCH
from hemastream_schemas.assessments import Assessment
from hemastream_schemas.scores import URGENCY

MOST_NOTES = 40
_IN_CONTEXT = "*"
"""Added to a view's key."""
_LATER_NOTE = "These values are from later in the admission: the earliest were less urgent."


class Model(Protocol):
    @property
    def hash(self) -> str: ...

    def assess(self, values: Mapping[str, float], /) -> Assessment: ...

    def in_context(self, assessment: Assessment, context: Context, /) -> Assessment: ...


@dataclass
class Assessor:
    """Asks the model only about the views that have not been assessed."""

    model: Model
    earlier: Mapping[str, int]
    estimated: Collection[str] = ()
    past: Past = field(default_factory=Past)
    urgencies: dict[str, int] = field(default_factory=dict)
    _assessments: dict[str, Assessment] = field(default_factory=dict)

    def assess_all(self, stays: Iterable[Stay]) -> list[AssessedStay]:
        """All of a patient's stays, each in the context of the counts in any of them."""
        self.past.stays = [(stay, views_of(stay)) for stay in stays]
        return [self.assess(stay, views) for stay, views in self.past.stays]

    def assess(self, stay: Stay, views: list[View]) -> AssessedStay:
        deciding = max(views, key=self._rank)
        notes = deciding.notes(stay)[:MOST_NOTES]
        if deciding is not views[0]:
            notes = _LATER_NOTE, *notes
        return AssessedStay(stay, views, deciding, self.urgency(deciding), notes)

    def urgency(self, view: View) -> int:
        alone = self._first_urgency(view.key, view, self._assessment_alone)
        if alone <= BENCH:
            return alone
        key = view.key + _IN_CONTEXT
        # Forgetting the earlier count is no reason to page.
        if self.past.context(view) or (self.past.is_incomplete and key in self.earlier):
            return min(alone, self._first_urgency(key, view, self.assessment))
        return alone

    def urgency_today(self, view: View) -> int:
        return URGENCY[self.assessment(view).action]

    def assessment(self, view: View) -> Assessment:
        alone = self._assessment_alone(view)
        context = self.past.context(view) if URGENCY[alone.action] > BENCH else None
        return self.model.in_context(alone, context) if context else alone

    def is_less_urgent_today(self, assessed: AssessedStay) -> bool:
        return self.urgency_today(assessed.deciding) < assessed.urgency

    def reassess(self, assessed: AssessedStay) -> AssessedStay:
        """An urgency above what is published would hide the next view that reaches it."""
        for view in assessed.views:
            today = {
                view.key: URGENCY[self._assessment_alone(view).action],
                view.key + _IN_CONTEXT: self.urgency_today(view),
            }
            for key in today.keys() & self.urgencies.keys():
                self.urgencies[key] = min(self.urgencies[key], today[key])
        return self.assess(assessed.stay, assessed.views)

    def is_historical(self, assessed: AssessedStay) -> bool:
        """A live result that needs no action does not page anyone about an imported one."""
        if not assessed.deciding.historical:
            return False
        calling = [view for view in assessed.views if self.urgency(view)]
        return all(view.historical for view in calling or assessed.views)

    def summary(self, assessed: AssessedStay, replaces: tuple[str, ...]) -> Published:
        view, historical = assessed.deciding, self.is_historical(assessed)
        key = view.key + _IN_CONTEXT * (assessed.urgency < self.urgencies[view.key])
        mark = fingerprint(key, assessed.notes, historical, view.specimen.collected, replaces)
        return Published(mark, view.specimen.time, replaces, key)

    def _rank(self, view: View) -> tuple[int, int, bool]:
        """Among equals, what context has moved comes first, and an estimated urgency last."""
        urgency = self.urgency(view)
        return urgency, self.urgencies[view.key], urgency > 0 and view.key not in self.estimated

    def _first_urgency(self, key: str, view: View, assess: Callable[[View], Assessment]) -> int:
        if key not in self.urgencies:
            known = self.earlier.get(key)
            self.urgencies[key] = URGENCY[assess(view).action] if known is None else known
        return self.urgencies[key]

    def _assessment_alone(self, view: View) -> Assessment:
        if view.key not in self._assessments:
            self._assessments[view.key] = self.model.assess(view.values)
        return self._assessments[view.key]
