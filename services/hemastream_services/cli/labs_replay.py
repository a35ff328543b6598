"""`labs replay`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hemastream.parallel import collect_garbage_less_often
from hemastream_services.cli.labs_scoring import ModelOption, chosen_model
from hemastream_services.cli.output import JsonFlag, print_error, print_json, print_table

if TYPE_CHECKING:
    from hemastream_services.app.replay.report import ReplayReport

_MOST_FAULTS_SHOWN = 100

app = typer.Typer()


@app.command()
def replay(
    files: Annotated[list[Path], typer.Argument(help="Tables, HL7 or FHIR, or folders of them.")],
    model: ModelOption = None,
    site: Annotated[str, typer.Option(help="Read the files with this site's settings.")] = "",
    threshold: Annotated[
        list[float] | None,
        typer.Option(help="Another alert threshold to try. Repeat it for several."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Count the pages that an archive would have caused. Nothing is stored or sent."""
    from hemastream_services.app.replay import report
    from hemastream_services.app.replay.archive import read_archive
    from hemastream_services.app.settings import load_settings

    settings = load_settings()
    settings.intake.site_named(site or "default")
    lab_model = chosen_model(model, settings)
    for each in threshold or ():
        lab_model.for_site(each)  # Refuses an impossible one before the long read.
    collect_garbage_less_often()
    archive = read_archive(files, settings.intake.sites, site)
    for fault in archive.faults[:_MOST_FAULTS_SHOWN]:
        print_error(fault)
    if (more := len(archive.faults) - _MOST_FAULTS_SHOWN) > 0:
        print_error(f"There are {more:,} more faults. `hemastream labs check` sums them up.")
    replayed = report.replay(archive, settings, lab_model, threshold or ())
    if as_json:
        print_json([replayed.model_dump(mode="json")])
    else:
        _print_for_people(replayed)
    raise typer.Exit(1 if archive.faults else 0)


def _print_for_people(report: ReplayReport) -> None:
    from hemastream_schemas.alerts import audience_of

    period = f", from {report.start:%Y-%m-%d} to {report.end:%Y-%m-%d}" if report.start else ""
    typer.echo(
        f"Replayed {report.values:,} values in {report.results:,} results "
        f"of {report.admissions:,} admissions{period}."
    )
    if report.faults:
        typer.echo(f"Files or parts that could not be read, and are left out: {report.faults:,}.")
    daily = f", or {_rate(report.pages_per_day)} a day" if report.start else ""
    typer.echo(f"\nPages to doctors: {report.pages:,}{daily}.")
    _print_rates(report, "doctors")
    requests = sum(rate.count for rate in report.rates if audience_of(rate.action) == "bench")
    typer.echo(f"Requests to the bench: {requests:,}.")
    _print_rates(report, "bench")
    held = ", ".join(f"{why.replace('_', ' ')} {n:,}" for why, n in report.unpaged.items())
    typer.echo(f"Listed, but not paged: {held or 'none'}.")
    print_table(
        ("Alert threshold", "Admissions with an APL alert", "All pages", "A day"),
        (
            (
                f"{trial.threshold:g}{' (in force)' * trial.in_force}",
                f"{trial.admissions:,}",
                f"{trial.pages:,}",
                _rate(trial.pages_per_day),
            )
            for trial in report.thresholds
        ),
    )
    typer.echo("\n  ".join(["The replay assumes:", *report.assumptions]))


def _print_rates(report: ReplayReport, audience: str) -> None:
    from hemastream_schemas.alerts import audience_of

    rows = [
        (rate.action, rate.ward or "not stated", f"{rate.count:,}", _rate(rate.per_day))
        for rate in report.rates
        if audience_of(rate.action) == audience
    ]
    if rows:
        print_table(("Action", "Ward", "In all", "A day"), rows)


def _rate(per_day: float | None) -> str:
    return "" if per_day is None else f"{per_day:g}"
