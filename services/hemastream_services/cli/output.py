"""How commands print: one JSON object per line for programs, tables and bars for people."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Annotated

import orjson
import typer

from hemastream.progress import Progress

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object per line.")]


def print_json(objects: Iterable[Mapping[str, object]]) -> None:
    rest = iter(objects)
    print_bytes(iter(lambda: json_lines(islice(rest, 1000)), b""))


def json_lines(objects: Iterable[Mapping[str, object]]) -> bytes:
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    lines = bytearray()
    for item in objects:  # Each line from orjson holds far more memory than it fills.
        lines += orjson.dumps(item, option=options)
    return bytes(lines)


def print_bytes(blocks: Iterable[bytes]) -> None:
    """In blocks rather than lines, since containers often turn buffering off."""
    for block in blocks:
        sys.stdout.buffer.write(block)
    sys.stdout.flush()


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(heading, overflow="fold") for heading in headings)
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else printable(str(cell)) for cell in row))
    Console(markup=False, emoji=False, highlight=False).print(table)


def printable(text: str) -> str:
    """Text from a file must not be able to steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def print_error(text: str) -> None:
    typer.echo(f"Error: {printable(text)}", err=True)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar for each step reported, on standard error."""
    from rich.console import Console
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

    tasks: dict[str, TaskID] = {}
    with Bars(console=Console(stderr=True), redirect_stdout=False) as bars:

        def report(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(step)
            bars.update(tasks[step], completed=done, total=total)

        yield report
