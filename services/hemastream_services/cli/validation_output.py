"""What the validation commands share: where the report goes, and what is printed of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp
from typing import TYPE_CHECKING, Annotated

import typer

from hemastream_services.cli.output import print_json, print_table, printable

if TYPE_CHECKING:
    from hemastream.validation.report import ValidationReport

OutOption = Annotated[
    Path | None,
    typer.Option(help="The report's folder. By default a new one in the data folder."),
]
SeedOption = Annotated[int, typer.Option(min=0, help="The same seed gives the same figures.")]


@contextmanager
def report_folder(out: Path | None, kind: str) -> Iterator[Path]:
    """Made before the work starts, so that a long run does not end with nowhere to write."""
    from hemastream_services.app.settings import load_settings

    if out:
        out.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=out).close()
        yield out
        return
    data_dir = load_settings().data_dir
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    (data_dir / "validation").mkdir(exist_ok=True)
    prefix = f"{kind}-{datetime.now(UTC):%Y%m%d-%H%M%S}-"
    folder = Path(mkdtemp(prefix=prefix, dir=data_dir / "validation"))
    try:
        yield folder
    except BaseException:
        with suppress(OSError):
            folder.rmdir()
        raise


def deliver(
    report: ValidationReport, folder: Path, json: bool, shown: Mapping[str, Sequence[str]]
) -> None:
    """Write the report. A person also sees the `shown` tables: those columns, or all."""
    from hemastream.validation.report import readable_columns

    page = report.write(folder)
    if json:
        print_json([{**report.summary, "report": str(page)}])
    else:
        for name, wanted in shown.items():
            columns = readable_columns(report[name].data, wanted)
            rows = zip(*(column.cells for column in columns), strict=True)
            print_table([printable(column.heading) for column in columns], rows)
            typer.echo(printable(report[name].caption))
        typer.echo(printable(f"Report: {page}"))
    for warning in report.warnings:
        typer.secho(f"Warning: {printable(warning)}", err=True, fg="red", bold=True)
