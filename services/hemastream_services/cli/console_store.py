"""What the commands that use the console's tables share."""

import getpass
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import typer

from hemastream_services.cli.output import print_json, print_table

if TYPE_CHECKING:
    from pydantic import BaseModel
    from sqlalchemy import Connection

    from hemastream_services.common.resources import Resources

SHORT_ID_CHARS = 8
Rows = Iterable["BaseModel | Mapping[str, object]"]


def open_console() -> "Resources":
    from hemastream_services.app.catalogue import open_resources
    from hemastream_services.app.settings import load_settings
    from hemastream_services.common.resources import DATABASE_FILE
    from hemastream_services.console.store import ready

    settings = load_settings()
    file = settings.data_dir.resolve() / DATABASE_FILE
    is_new = settings.database_url is None and not file.exists()
    resources = ready(open_resources("console", settings))
    if is_new:
        typer.echo(
            f"There was no database, so a new one was made: {file}. If Hemastream is already set "
            "up, run this in its folder or set HEMASTREAM_DATA_DIR.",
            err=True,
        )
    return resources


def operator() -> str:
    """Who the audit log says ran a command."""
    try:
        return f"shell:{getpass.getuser()}"
    except (KeyError, OSError):  # A container may run under a number that has no name.
        return "shell"


def audit_command(action: str, *subjects: str) -> None:
    from hemastream_services.console.store.access import audit

    with open_console().database.write() as connection:
        audit.record(connection, operator(), action, *subjects)


def print_rows(found: Rows, columns: Sequence[str], as_json: bool, source: "Connection") -> None:
    """Programs get every field, and people these columns."""
    rows = (row if isinstance(row, Mapping) else row.model_dump(mode="json") for row in found)
    if as_json:
        print_json(rows)
    elif cells := [[_for_people(name, row[name]) for name in columns] for row in rows]:
        print_table([name.replace("_", " ").capitalize() for name in columns], cells)
    else:
        # In the wrong folder, an empty table would pass for good news.
        typer.echo(f"None in {location_of(source)}.")


def location_of(connection: "Connection") -> str:
    """The database's file, or its address without the password."""
    url = connection.engine.url
    return str(url.database if url.get_backend_name() == "sqlite" else url)


def _for_people(column: str, value: object) -> object:
    """So that a row fits 80 columns. The commands take the start of an id."""
    if column == "id":
        return str(value)[:SHORT_ID_CHARS]
    if column.split("_")[-1] == "at":
        moment = datetime.fromisoformat(str(value).replace("Z", "+00:00"))
        return f"{moment.astimezone():%Y-%m-%d %H:%M}"
    return ("yes" if value else "") if isinstance(value, bool) else value
