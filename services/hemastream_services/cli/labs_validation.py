"""`labs evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from hemastream_services.cli.labs_scoring import ModelOption, chosen_model
from hemastream_services.cli.output import JsonFlag, progress_bars
from hemastream_services.cli.validation_output import OutOption, SeedOption, deliver, report_folder

app = typer.Typer()


@app.command()
def evaluate(
    file: Annotated[Path, typer.Argument(help="A table of patients with a `diagnosis` column.")],
    out: OutOption = None,
    model: ModelOption = None,
    by: Annotated[
        list[str] | None, typer.Option(help="Also report by this column. May be repeated.")
    ] = None,
    controls: Annotated[
        Path | None, typer.Option(help="Inpatients without leukaemia, to count false alerts.")
    ] = None,
    probabilities: Annotated[
        Path | None, typer.Option(help="Evaluate these instead: id, p_ALL, p_AML, p_APL.")
    ] = None,
    max_missing: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            help="Leave out patients who lack a larger share of the values. "
            "By default 0.2, or 1 with --probabilities.",
        ),
    ] = None,
    site: Annotated[str, typer.Option(help="Read the tables with this site's settings.")] = "",
    seed: SeedOption = 0,
    json: JsonFlag = False,
) -> None:
    """Validate the lab model on your own patients, and write a report."""
    from hemastream.labs.table import read_lab_table
    from hemastream.validation import labs
    from hemastream_services.app.settings import load_settings

    settings = load_settings()
    chosen = chosen_model(model, settings)
    laboratory = settings.intake.site_named(site or "default")
    table = read_lab_table(file, laboratory)
    given = labs.read_probabilities(probabilities, table.ids) if probabilities else None
    files = {"Patients": file, "Controls": controls, "Probabilities": probabilities}
    with report_folder(out, "labs") as folder, progress_bars() as progress:
        report = labs.evaluate(
            table,
            chosen,
            by=by or (),
            controls=read_lab_table(controls, laboratory) if controls else None,
            probabilities=given,
            max_missing=max_missing,
            seed=seed,
            sources={role: path.name for role, path in files.items() if path},
            progress=progress,
        )
    shown: dict[str, tuple[str, ...]] = {
        "patients": (),
        "overall": ("subtype", "auroc", "sensitivity", "specificity", "remark"),
    }
    if report.summary["partial_panels"]:
        shown["partial-panels"] = ()
    deliver(report, folder, json, shown)
