"""What the commands that use the console's tables share."""

import getpass
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from hemastream_services.cli.output import print_json, print_table

if TYPE_CHECKING:
    from hemastream_services.resources import Resources


def open_console() -> "Resources":
    from hemastream_services.catalogue import open_resources
    from hemastream_services.console.store import ready
    from hemastream_services.settings import load_settings

    return ready(open_resources("console", load_settings()))


def operator() -> str:
    """Who the audit log says ran a command."""
    try:
        return f"shell:{getpass.getuser()}"
    except (KeyError, OSError):  # A container may run under a number that has no name.
        return "shell"


def print_rows(rows: Iterable[Mapping[str, object]], columns: Sequence[str], as_json: bool) -> None:
    """Programs get every field, and people these columns."""
    if as_json:
        print_json(rows)
    else:
        print_table(columns, ([row[name] for name in columns] for row in rows))
