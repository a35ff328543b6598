"""`flow train` and `flow score`."""

from enum import StrEnum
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

LEFT_OUT_FILE = "left-out.csv"
SUSPECTS_FILE = "suspect-labels.csv"


class Scale(StrEnum):
    auto = "auto"
    stored = "stored"


@app.command()
def train(
    manifest: Annotated[Path, typer.Argument(help="A table of case_id,tube,file,diagnosis.")],
    out: Annotated[Path, typer.Option(help="The folder for the model.")],
    normal: Annotated[
        str | None,
        typer.Option(help="The healthy cases' label, unless it is normal, NC, control or healthy."),
    ] = None,
    scale: Annotated[
        Scale, typer.Option(help="'stored' if the values are already compensated and transformed.")
    ] = Scale.auto,
    tile_mining: Annotated[bool, typer.Option(help="Leave atypical cases out of training.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """Learn a laboratory's panel, quality control and committee from its labelled cases."""
    from hemastream.flow import training
    from hemastream.flow.fcs.markers import scatter_warning
    from hemastream.flow.manifest import read_manifest
    from hemastream.flow.model import CARD_FILE
    from hemastream.tables import write_csv

    cases = read_manifest(manifest)
    out.mkdir(parents=True, exist_ok=True)  # Fail before the work, not after it.
    with progress_bars() as progress:
        model = training.train(
            cases, normal=normal, scale=scale.value, tile_mining=tile_mining, progress=progress
        )
    model.save(out)
    with (out / LEFT_OUT_FILE).open("w", newline="", encoding="utf-8") as file:
        write_csv(file, ("case_id", "reason"), ((c.case_id, c.reason) for c in model.left_out))
    with (out / SUSPECTS_FILE).open("w", newline="", encoding="utf-8") as file:
        rows = (
            (s.case_id, s.diagnosis, s.called, f"{s.probability:.4f}", "yes" if s.excused else "no")
            for s in model.suspects
        )
        write_csv(file, ("case_id", "diagnosis", "called", "label_probability", "left_out"), rows)

    for tube in model.panel.tubes:
        if warning := scatter_warning(tube.markers):
            typer.echo(printable(f"Tube {tube.name}: {warning} See `flow inspect`."), err=True)
    used = len(cases) - len(model.left_out)
    if as_json:
        counts = {"cases": used, "left_out": len(model.left_out), "suspect": len(model.suspects)}
        print_json([{"schema_version": 1, "model": model.hash, "classes": model.classes, **counts}])
        return
    typer.echo(printable(f"Learned {', '.join(model.classes)} from {used} cases."))
    if model.left_out:
        typer.echo(f"Left out {len(model.left_out)}: {out / LEFT_OUT_FILE} says why.")
    if model.suspects:
        typer.echo(f"Suspect labels: {len(model.suspects)}. Check those in {out / SUSPECTS_FILE}.")
    typer.echo(f"Model {model.hash} is described in {out / CARD_FILE}.")
    typer.echo("Next: `flow evaluate` validates, and `models install` installs.")


@app.command()
def score(
    sources: Annotated[list[Path], typer.Argument(help="Manifests, FCS or LMD files, or folders.")],
    model_dir: Annotated[
        Path | None,
        typer.Option("--model", help="A folder from `flow train`. By default, the models in use."),
    ] = None,
    reports: Annotated[
        Path | None, typer.Option(help="Also write each case's report to this folder.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Diagnose cases. One that cannot be scored is named, and the exit code is then 1."""
    from hemastream.flow.manifest import find_cases
    from hemastream.flow.model import FlowModel
    from hemastream.flow.report import compose_report, describe_case, write_report
    from hemastream.flow.report.review_rules import needs_review
    from hemastream.flow.scoring import score_case
    from hemastream.model_store import ModelStore
    from hemastream_services.app.settings import load_settings

    settings = load_settings()
    in_use = ModelStore(settings.models_dir).flow_models
    models = [FlowModel.load(model_dir)] if model_dir else in_use()
    if not models:
        raise InputError(
            f"No flow model is in use in {settings.data_dir}. Give one with --model, or use "
            "`hemastream flow screen`, which needs none."
        )
    if all(model.simulated for model in models):
        typer.echo("This model was trained on simulated cases: it is not for patients.", err=True)
    cases = find_cases(sources, settings.export, settings.qc.join_days)
    rows = []
    for case in cases:
        try:
            scored = score_case(models, case, settings.qc.screening_tube)
            if reports:
                composed = compose_report(*scored)
                report = composed.report
                write_report(reports, report, composed.page)
            else:
                report = describe_case(scored.case, scored.model, scored.prepared)
        except (InputError, OSError) as error:
            print_error(f"Case {case.case_id}: {error}")
            continue
        quality, diagnosis = scored.case.quality, scored.case.diagnosis
        assert quality
        assert diagnosis
        if as_json:
            fields = {
                "schema_version": 1,
                "case_id": case.case_id,
                "diagnosis": diagnosis.label,
                "trust": diagnosis.trust,
                "atypical": quality.atypical,
                "needs_review": needs_review(report),
                "headline": report.headline,
                "problems": scored.case.problems,
                "quality": quality.model_dump(),
            }
            print_json([fields | diagnosis.model_dump(exclude={"label", "trust"})])
        remarks = [finding.reason for tube in quality.tubes for finding in tube.findings]
        remarks = list(dict.fromkeys([*scored.case.problems, *diagnosis.doubts, *remarks]))
        if needs_review(report):
            remarks.insert(0, f"{report.headline}.")
        probability = f"{diagnosis.probabilities[diagnosis.label]:.2f}"
        rows.append(
            (case.case_id, diagnosis.label, probability, diagnosis.trust, " ".join(remarks))
        )
    if rows and not as_json:
        print_table(("Case", "Diagnosis", "Probability", "Trust", "Remarks"), rows)
    if len(rows) < len(cases):
        raise typer.Exit(1)
