"""Carries on from a history that release 0.1.0 stored, without a page or a retraction.

That release filed urgencies under a hash of the model, which is not recorded. So it is known which
urgencies a patient's views had and which specimen decided each admission, but not which had which.
"""

from hemastream.labs.admissions.assessing import Assessor, Model
from hemastream.labs.admissions.history import History
from hemastream.labs.admissions.reports import without_future_times
from hemastream.labs.admissions.specimens import gather_specimens
from hemastream.labs.admissions.stays import divide_into_stays
from hemastream.labs.admissions.views import views_of
from hemastream_schemas.assessments import Action
from hemastream_schemas.base import Patient
from hemastream_schemas.scores import URGENCY

_ACTIONS: tuple[Action, ...] = ("none", "leukaemia_review", "order_coagulation", "apl_alert")
"""In the order of the numbers that version 1 stored."""


def upgrade(old: History, patient: Patient, model: Model, gap: float) -> History:
    reports = [without_future_times(report) for report in old.reports]
    moved = {
        before.collected: before.received
        for before, after in zip(old.reports, reports, strict=True)
        if before.collected != after.collected
    }
    unbroken = tuple((moved.get(start, start), moved.get(end, end)) for start, end in old.unbroken)
    published = {
        name: each._replace(time=moved.get(each.time, each.time))
        for name, each in old.published.items()
    }
    stays = {
        stay.admission_id(patient): stay
        for stay in divide_into_stays(gather_specimens(reports), gap, unbroken)
    }
    views = {name: views_of(stay) for name, stay in stays.items()}
    every_view = [view for each in views.values() for view in each]

    levels = {URGENCY[_ACTIONS[number]] for number in old.urgencies.values()} or {0}
    is_certain = len(published) == 1 or len(levels) == 1
    assessor = Assessor(model, {})
    urgencies = {view.key: 0 for view in every_view}
    for name, score in published.items():
        candidates = views.get(name, every_view)
        deciding = min(
            candidates,
            key=lambda view: (abs(view.specimen.time - score.time), -assessor.urgency_today(view)),
        )
        today = assessor.urgency_today(deciding)
        level = max(levels) if is_certain else min(levels, key=lambda n: (abs(n - today), -n))
        for view in views.get(name, ()):
            urgencies[view.key] = max(urgencies[view.key], min(level, assessor.urgency_today(view)))
        urgencies[deciding.key] = max(urgencies[deciding.key], level)

    assessor = Assessor(model, urgencies)
    for name in published.keys() & stays.keys():
        assessed = assessor.assess(stays[name], views[name])
        published[name] = assessor.summary(assessed, published[name].replaces)
    return old.model_copy(
        update={
            "format_version": 2,
            "reports": tuple(reports),
            "unbroken": unbroken,
            "urgencies": urgencies,
            "estimated": () if is_certain else tuple(urgencies),
            "published": published,
        }
    )
