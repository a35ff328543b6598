"""`flow inspect`, `flow resend`, `flow simulate` and `flow export`."""

from pathlib import Path
from typing import Annotated

import typer

from hemastream.errors import InputError
from hemastream_services.cli.output import (
    JsonFlag,
    print_error,
    print_json,
    print_table,
    printable,
    progress_bars,
)

app = typer.Typer()


@app.command()
def inspect(
    files: Annotated[list[Path], typer.Argument(help="FCS or LMD files.")],
    as_json: JsonFlag = False,
) -> None:
    """Show what a file holds, and how its channels and compensation are understood."""
    from hemastream.flow.cases.inspection import inspect_file
    from hemastream_services.app.settings import load_settings

    settings = load_settings()
    for file in files:
        name = settings.export.name_of(file, settings.data_dir)
        try:
            datasets = inspect_file(file, settings.export, name)
        except InputError as error:
            raise InputError(f"{file}: {error}") from error
        if as_json:
            print_json(dataset.model_dump() for dataset in datasets)
            continue
        for dataset in datasets:
            typer.echo(printable(dataset.heading()))
            print_table(
                ("Name", "Label", "Marker", "Role", "Median"),
                (
                    (c.name, c.label, c.marker, c.role, c.median and f"{c.median:,.7g}")
                    for c in dataset.channels
                ),
            )


@app.command()
def resend(
    files: Annotated[list[Path], typer.Argument(help="FCS or LMD files, under their right names.")],
) -> None:
    """Send files again after renaming or moving them, which the watcher does not do."""
    from hemastream_services.app.catalogue import open_resources
    from hemastream_services.app.settings import load_settings
    from hemastream_services.cytometer_export.resending import resend_file

    settings = load_settings()
    resources = open_resources("cytometer-export", settings)
    failed = False
    for file in files:
        try:
            case_id = resend_file(file, settings.export, resources)
        except (InputError, OSError) as error:
            print_error(f"{file}: {error}")
            failed = True
            continue
        typer.echo(printable(f"{file}: sent as case {case_id}"))
    if failed:
        raise typer.Exit(1)


@app.command()
def simulate(
    out: Annotated[Path, typer.Option(help="The folder for the files and manifest.csv.")],
    cases: Annotated[int, typer.Option(min=1, max=100_000)] = 64,
    events: Annotated[int, typer.Option(min=100, max=10_000_000, help="In each tube.")] = 50_000,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other patients.")] = 0,
    diagnosis: Annotated[
        list[str] | None,
        typer.Option(help="Only these of normal, CLL, MBL, PL, HCL, MCL, MZL, LPL and FL."),
    ] = None,
    gain_shift: Annotated[
        float, typer.Option(min=0, max=10, help="Move the gains by up to this fraction.")
    ] = 0,
    spoil: Annotated[
        str | None,
        typer.Option(
            help="One of missing_antibody, no_compensation, debris, gain_drift, wrong_stain, clog."
        ),
    ] = None,
    panel: Annotated[
        str, typer.Option(help="Such as flowxai-cd200, ten-colour or lst.")
    ] = "flowxai",
    add: Annotated[
        list[str] | None,
        typer.Option(
            help="Add to every case: blasts, t_clone, reactive, dead_cells, stray_tube or a "
            "certain kind, perhaps with a share, as in t_lgl=0.2."
        ),
    ] = None,
    wrong_labels: Annotated[
        float, typer.Option(min=0, max=1, help="The share of cases to label wrongly.")
    ] = 0,
    screening_only: Annotated[
        float, typer.Option(min=0, max=1, help="The share of normal cases with only one tube.")
    ] = 0,
) -> None:
    """Write simulated cases as FCS files, with a manifest."""
    from hemastream.flow.simulation import MIX, as_spoil, simulate_cohort, write_cohort

    cohort = simulate_cohort(
        cases,
        seed,
        events=events,
        gain_shift=gain_shift,
        spoil=as_spoil(spoil) if spoil else None,
        mix=dict.fromkeys(diagnosis, 1.0) if diagnosis else MIX,
        panel=panel,
        add=add or (),
        wrong_labels=wrong_labels,
        screening_only=screening_only,
    )
    with progress_bars() as progress:
        manifest = write_cohort(cohort, out, progress)
    typer.echo(f"Wrote {cases} simulated cases, listed in {manifest}.")


@app.command()
def export(
    sources: Annotated[list[Path], typer.Argument(help="Manifests, FCS or LMD files, or folders.")],
    model_dir: Annotated[Path, typer.Option("--model", help="A folder written by `flow train`.")],
    out: Annotated[Path, typer.Option(help="The folder to write to.")],
    fcs: Annotated[bool, typer.Option(help="Write each tube with a population channel.")] = True,
) -> None:
    """Write each case's report as HTML, JSON and FHIR, and its tubes with their populations."""
    from hemastream.flow.manifest import find_cases
    from hemastream.flow.model import FlowModel
    from hemastream.flow.report import compose_report, write_exports
    from hemastream.flow.scoring import score_case
    from hemastream_services.app.settings import load_settings

    model, settings = FlowModel.load(model_dir), load_settings()
    failed = False
    for case in find_cases(sources, settings.export, settings.qc.join_days):
        try:
            composed = compose_report(*score_case([model], case, settings.qc.screening_tube))
        except (InputError, OSError) as error:
            print_error(f"Case {case.case_id}: {error}")
            failed = True
            continue
        page = write_exports(out, composed, with_fcs=fcs)
        typer.echo(printable(f"{page}: {composed.report.headline}"))
    if failed:
        raise typer.Exit(1)
