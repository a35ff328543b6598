"""`labs train`."""

from pathlib import Path
from typing import Annotated

import typer

from hemastream.errors import InputError
from hemastream_services.cli.output import (
    JsonFlag,
    print_json,
    print_table,
    printable,
    progress_bars,
)

app = typer.Typer()


@app.command()
def train(
    file: Annotated[Path, typer.Argument(help="A table of patients with a `diagnosis` column.")],
    out: Annotated[Path, typer.Option(help="The folder for the model and its card.")],
    controls: Annotated[
        Path | None, typer.Option(help="Inpatients without leukaemia, to retrain the screen too.")
    ] = None,
    paediatric: Annotated[
        bool, typer.Option("--paediatric", "--pediatric", help="Train only the children's model.")
    ] = False,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Neither keep nor compare the model in use.")
    ] = False,
    credit: Annotated[
        list[str] | None, typer.Option(help="A line on the data's origin, for the card.")
    ] = None,
    site: Annotated[str, typer.Option(help="Read the tables with this site's settings.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Train a lab model on your own patients, and compare it with the one in use."""
    from dataclasses import replace

    from hemastream.labs.training.cohort import read_cohort, read_controls
    from hemastream.labs.training.recipe import Recipe, train
    from hemastream.model_store import ModelStore
    from hemastream.validation.lab_training.card import IN_USE_CAVEAT, write_card
    from hemastream.validation.lab_training.comparison import compare
    from hemastream_services.app.settings import load_settings

    if from_scratch and not controls:
        raise InputError("--from-scratch needs --controls, or there would be no screen.")
    if out.is_file():
        raise InputError(f"--out must be a folder, and {out} is a file.")
    settings = load_settings()
    laboratory = settings.intake.site_named(site or "default")
    cohort, remarks = read_cohort(file, laboratory)
    inpatients, on_controls = read_controls(controls, laboratory) if controls else (None, [])
    for remark in remarks + on_controls:
        typer.echo(printable(remark), err=True)
    in_use = None if from_scratch else ModelStore(settings.models_dir).lab_model()
    recipe = Recipe(inpatients, paediatric, in_use)
    with progress_bars() as progress:
        model = train(cohort, recipe, progress)
        comparison = compare(cohort, recipe, progress)
    replace(model, card=write_card(model, cohort, recipe, comparison, credit or ())).save(out)
    if as_json:
        print_json([{"model": model.file_hash, "out": str(out), **comparison.as_json()}])
        return
    headings, *rows = comparison.rows()
    print_table(headings, rows)
    for warning in comparison.warnings():
        typer.echo(warning)
    if in_use:
        typer.echo(IN_USE_CAVEAT)
    typer.echo(printable(f"Wrote {out}. To put it into use: hemastream models install {out} --use"))
