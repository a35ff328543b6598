"""Finds cases by their ids and by what stands now, never by a call that was overruled."""

from sqlalchemy import ColumnElement, Text, case, func, literal, or_

from hemastream.flow.report.wording import labels_called
from hemastream_services.console.store.ordering import REOPENED, REVIEWED, searchable
from hemastream_services.console.store.tables import cases


def matches(text: str, last_diagnosis: ColumnElement[str]) -> ColumnElement[bool]:
    """A finding is searched from the start of a word, so "normal" does not find "abnormal"."""
    has_review = cases.c.urgency.in_((REVIEWED, REOPENED))
    finding = case(
        (has_review, func.coalesce(last_diagnosis, "sample rejected")), else_=cases.c.headline
    )
    label = case((has_review, last_diagnosis), (~cases.c.needs_review, cases.c.diagnosis))
    return or_(
        cases.c.case_id.icontains(text, autoescape=True),
        cases.c.patient_id.icontains(text, autoescape=True),
        ~has_review & cases.c.search.contains(searchable(text), autoescape=True),
        literal(" ", Text).concat(finding).icontains(f" {text}", autoescape=True),
        func.lower(label).in_([each.lower() for each in labels_called(text)]),
    )
