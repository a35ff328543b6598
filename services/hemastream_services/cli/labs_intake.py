"""`labs check`, `labs calibrate-pt` and `labs import`."""

from pathlib import Path
from typing import Annotated

import typer

from hemastream_services.cli.output import JsonFlag, print_error, print_json, printable

app = typer.Typer()

SiteOption = Annotated[str, typer.Option(help="The site's name in the settings.")]


@app.command("check")
def check(
    files: Annotated[list[Path], typer.Argument(help="Tables, HL7 messages or FHIR JSON.")],
    site: SiteOption = "default",
    as_json: JsonFlag = False,
) -> None:
    """Show what is understood of each sender, and the settings that would map the rest.

    Nothing is stored or scored. The exit code is 1 if anything was left out, or nothing used.
    """
    from hemastream_services.app.settings import load_settings
    from hemastream_services.cli.feed_check import check_files, print_check, print_check_json

    intake = load_settings().intake
    intake.site_named(site)
    checked = check_files(files, intake.sites, site)
    (print_check_json if as_json else print_check)(checked, intake.sites)
    raise typer.Exit(0 if checked.is_complete else 1)


@app.command("calibrate-pt")
def calibrate_pt(
    file: Annotated[Path, typer.Argument(help="A table of Quick % with the INR, seconds or both.")],
    site: SiteOption = "default",
    as_json: JsonFlag = False,
) -> None:
    """Fit a site's conversion to Quick %, and print it as settings."""
    import orjson

    from hemastream.labs.prothrombin import fit_curves
    from hemastream.labs.table import read_lab_table

    table = read_lab_table(file)
    for remark in table.notes + table.faults:
        typer.echo(printable(remark), err=True)
    fits = fit_curves(table.exact_values())
    if as_json:
        print_json(
            {"from": name, **fit.curve.model_dump(), "pairs": fit.pairs, "error": fit.error}
            for name, fit in fits.items()
        )
        return
    typer.echo(f"[intake.sites.{orjson.dumps(site).decode()}.prothrombin]")
    for name, (curve, pairs, error) in fits.items():
        typer.echo(f"# {pairs} pairs; mean error {error:.1f} points on pairs left out of the fit")
        typer.echo(f"{name} = {{ slope = {curve.slope}, intercept = {curve.intercept} }}")


@app.command("import")
def import_results(
    files: Annotated[list[Path], typer.Argument(help="Tables, HL7 messages or FHIR JSON.")],
    page: Annotated[bool, typer.Option("--page", help="Notify, as for live results.")] = False,
    site: SiteOption = "default",
    as_json: JsonFlag = False,
) -> None:
    """Queue old results for scoring. Their alerts are listed, but page nobody."""
    from hemastream_services.app.catalogue import open_resources
    from hemastream_services.app.settings import load_settings
    from hemastream_services.lab_intake.files.importing import import_file
    from hemastream_services.lab_intake.publisher import IntakePublisher

    settings = load_settings()
    settings.intake.site_named(site)
    resources, intake = open_resources("lab-intake", settings), settings.intake
    publisher = IntakePublisher.open(resources, intake.sites, store_names=intake.store_names)
    complete = True
    for file in files:
        queued, faults = import_file(publisher, file, site, historical=not page)
        complete &= not faults
        if as_json:
            print_json([{"file": str(file), "queued": queued, "faults": faults}])
            continue
        typer.echo(printable(f"{file}: {queued:,} queued for scoring."))
        for fault in faults:
            print_error(f"{file}: {fault}")
    raise typer.Exit(0 if complete else 1)
