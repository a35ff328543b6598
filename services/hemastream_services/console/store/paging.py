"""Searching a list, and cutting it into pages."""

from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Column, Select

SEARCHED_CHARS = 200
"""Keeps an index entry within PostgreSQL's limit."""

S = TypeVar("S", bound=Select[Any])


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
