"""`flow adapt`."""

from pathlib import Path
from typing import Annotated

import typer

from hemastream.errors import InputError
from hemastream_services.cli.flow_training import LEFT_OUT_FILE, Scale
from hemastream_services.cli.output import (
    JsonFlag,
    print_json,
    print_table,
    printable,
    progress_bars,
)

app = typer.Typer()

BRIDGING_FILE, CALLS_FILE = "bridging.md", "bridging-calls.csv"


@app.command()
def adapt(
    manifest: Annotated[Path, typer.Argument(help="Labelled cases of the changed or new panel.")],
    model_dir: Annotated[Path, typer.Option("--model", help="A folder written by `flow train`.")],
    out: Annotated[Path, typer.Option(help="The folder for the adapted model and the comparison.")],
    normal: Annotated[
        str | None, typer.Option(help="The healthy cases' label, as for `flow train`.")
    ] = None,
    scale: Annotated[
        Scale | None, typer.Option(help="As for `flow train`. The default is the model's.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Carry a model to a changed or new panel, and write the comparison for a bridging record."""
    from hemastream.flow import adapting
    from hemastream.flow.cohort import summarise_cohort
    from hemastream.flow.manifest import read_manifest
    from hemastream.flow.model import FlowModel
    from hemastream.tables import write_csv
    from hemastream.validation.flow.bridging import CALL_COLUMNS, Bridging
    from hemastream.validation.flow.cases import without_copies

    old, cases = FlowModel.load(model_dir), read_manifest(manifest)
    if out.resolve() == model_dir.resolve():
        raise InputError("The adapted model would overwrite the old one. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)  # Fail before the work, not after it.
    with progress_bars() as progress:
        mode = scale.value if scale else old.panel.scale
        cohort = without_copies(summarise_cohort(cases, scale=mode, progress=progress))
        adapted = adapting.adapt(old, cohort, normal=normal, progress=progress)
    model, bridging = adapted.model, Bridging.of(old, adapted, cohort, cases)
    model.save(out)
    (out / BRIDGING_FILE).write_text(bridging.markdown, encoding="utf-8")
    for name, columns, rows in (
        (CALLS_FILE, CALL_COLUMNS, bridging.rows),
        (LEFT_OUT_FILE, ("case_id", "reason"), [(c.case_id, c.reason) for c in model.left_out]),
    ):
        with (out / name).open("w", newline="", encoding="utf-8") as file:
            write_csv(file, columns, rows)

    for caution in bridging.cautions:
        typer.echo(printable(caution), err=True)
    if as_json:
        fields = {
            "schema_version": 1,
            "model": model.hash,
            "adapted_from": old.hash,
            "classes": model.classes,
            "cases": len(cohort.cases),
            "changed_calls": len(bridging.changed),
            "results": {
                name: {measure: estimate._asdict() for measure, estimate in measures.items()}
                for name, measures in bridging.measures.items()
            },
        }
        print_json([fields])
        return
    print_table(*bridging.table)
    typer.echo(f"{len(bridging.changed)} of {len(cohort.cases)} cases changed their call.")
    typer.echo(f"Model {model.hash} is compared with the old one in {out / BRIDGING_FILE}.")
    typer.echo("Next: `models install` installs it.")
