"""The order of the lists (a lower urgency comes sooner), their search, and their pages."""

from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Column, Select

from hemastream_schemas.alerts import Alert
from hemastream_schemas.assessments import Action
from hemastream_schemas.diagnoses import Trust

SEARCHED_CHARS = 200
"""Keeps an index entry within PostgreSQL's limit."""

S = TypeVar("S", bound=Select[Any])


# These numbers are stored in the tables, so a new one must leave the others as they are.
ACTIONS: tuple[Action, ...] = ("apl_alert", "order_coagulation", "leukaemia_review", "none")
BENCH = 2 * len(ACTIONS)
REOPENED, UNEXPLAINED, NEEDS_A_PERSON, PROBABLE, CONFIDENT, REVIEWED = range(-2, 4)


def alert_urgency(alert: Alert) -> int:
    """What was imported, or pages nobody, comes after everything that is waiting for someone."""
    if alert.audience == "bench":
        return BENCH + is_only_listed(alert)
    return ACTIONS.index(alert.action) + len(ACTIONS) * is_only_listed(alert)


def is_only_listed(alert: Alert) -> bool:
    return alert.historical or alert.unpaged is not None


def case_urgency(trust: Trust | None, needs_review: bool, unexplained: bool) -> int:
    """With no model every case needs review, so a finding must not wait behind clear cases."""
    if unexplained:
        return UNEXPLAINED
    if needs_review:
        return NEEDS_A_PERSON
    return CONFIDENT if trust == "confident" else PROBABLE


def searchable(*parts: str | None) -> str:
    return "\n".join(part for part in parts if part).casefold()[:SEARCHED_CHARS]


@dataclass(frozen=True)
class Window:
    """The part of a list that is wanted. By default, all of it."""

    search: str = ""
    offset: int = 0
    limit: int | None = None

    def apply(self, query: S, searched: Column[str]) -> S:
        if text := searchable(self.search.strip()):
            query = query.where(searched.contains(text, autoescape=True))
        return query.offset(self.offset).limit(self.limit)


EVERYTHING = Window()
