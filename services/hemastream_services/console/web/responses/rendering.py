"""Rendering a page for whoever is logged in, and cutting a list into pages."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar
from urllib.parse import urlencode

from fastapi import Depends, Query, Request
from fastapi.responses import HTMLResponse

from hemastream_services.console.store.ordering import Window
from hemastream_services.console.web.context import Caller, csrf_token
from hemastream_services.console.web.responses.overview import read_overview
from hemastream_services.console.web.responses.templating import html_page

T = TypeVar("T")


def render(caller: Caller, template: str, status_code: int = 200, **values: object) -> HTMLResponse:
    with caller.console.read() as connection:
        overview = read_overview(connection, caller.console)
    csrf = csrf_token(caller.secret)
    return html_page(
        template, status_code, user=caller.user, csrf=csrf, overview=overview, **values
    )


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    number: int
    search: str
    previous: str | None
    next: str | None


@dataclass
class Pager:
    request: Request
    search: Annotated[str, Query(max_length=200, description="Part of an id.")] = ""
    page: Annotated[int, Query(ge=1, le=1_000_000)] = 1
    limit: Annotated[int, Query(ge=1, le=1_000, description="Rows in a page.")] = 50

    @property
    def window(self) -> Window:
        """One row more than is shown tells whether there is a next page, without counting."""
        return Window(self.search, (self.page - 1) * self.limit, self.limit + 1)

    def cut(self, rows: Iterable[T]) -> Page[T]:
        items = list(rows)
        return Page(
            items[: self.limit],
            self.page,
            self.search,
            previous=self._link(self.page - 1) if self.page > 1 else None,
            next=self._link(self.page + 1) if len(items) > self.limit else None,
        )

    def _link(self, page: int) -> str:
        query = urlencode({**self.request.query_params, "page": page})
        return f"{self.request.scope['path']}?{query}"


Paging = Annotated[Pager, Depends()]
