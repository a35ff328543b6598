"""`flow evaluate` and `flow map`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from hemastream.errors import InputError
from hemastream_services.cli.flow_training import Scale
from hemastream_services.cli.output import JsonFlag, progress_bars
from hemastream_services.cli.validation_output import OutOption, SeedOption, deliver, report_folder

app = typer.Typer()

_MOST_WORKERS_UNASKED = 8
_MOST_CASES_IN_WORKERS = 10_000
"""Each worker holds the whole cohort, at about 0.25 MB a case."""

Manifest = Annotated[Path, typer.Argument(help="A table of case_id,tube,file,diagnosis.")]
ScaleOption = Annotated[
    Scale, typer.Option(help="'stored' if the values are already compensated and transformed.")
]


@app.command()
def evaluate(
    manifest: Manifest,
    out: OutOption = None,
    normal: Annotated[str | None, typer.Option(help="The healthy label, as for `train`.")] = None,
    scale: ScaleOption = Scale.auto,
    rounds: Annotated[int, typer.Option(min=1, help="How many splits.")] = 100,
    test_share: Annotated[float, typer.Option(help="The share of cases held out.")] = 0.2,
    comparison_rounds: Annotated[
        int, typer.Option(min=0, help="Splits that also run the baselines, and no tile mining.")
    ] = 25,
    curve_rounds: Annotated[
        int, typer.Option(min=0, help="Splits that also give the learning curve.")
    ] = 10,
    shuffle_labels: Annotated[
        bool, typer.Option("--shuffle-labels", help="A control: nothing should be learnt.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes. By default one for each core, up to 8.")
    ] = None,
    seed: SeedOption = 0,
    json: JsonFlag = False,
) -> None:
    """Cross-validate training on your own cases, and write a report."""
    from joblib import cpu_count

    from hemastream.flow.cohort import summarise_cohort
    from hemastream.flow.committee.labels import assign_classes
    from hemastream.flow.manifest import read_manifest
    from hemastream.validation import flow

    plan = flow.Plan(rounds, test_share, comparison_rounds, curve_rounds, seed)
    cases = read_manifest(manifest)
    assign_classes([case.diagnosis for case in cases], normal)  # Refuse before reading any file.
    affordable = max(1, _MOST_CASES_IN_WORKERS // len(cases))
    with report_folder(out, "flow") as folder, progress_bars() as progress:
        report = flow.evaluate(
            summarise_cohort(cases, scale=scale.value, progress=progress),
            plan,
            normal=normal,
            shuffle_labels=shuffle_labels,
            workers=workers or min(cpu_count(), _MOST_WORKERS_UNASKED, affordable),
            sources={"Manifest": manifest.name},
            progress=progress,
        )
    columns = ("level", "group", "share_of_cases", "mcc", "false_negative_rate")
    deliver(report, folder, json, {"performance": columns})


@app.command("map")
def draw_map(
    manifest: Manifest,
    out: OutOption = None,
    normal: Annotated[
        str | None, typer.Option(help="The healthy label, as for `train`. A map needs none.")
    ] = None,
    scale: ScaleOption = Scale.auto,
    without: Annotated[
        list[str] | None, typer.Option(help="Leave out this diagnosis. May be repeated.")
    ] = None,
    clusters: Annotated[
        int | None, typer.Option(min=1, max=40, help="By default one for each diagnosis.")
    ] = None,
    structure: Annotated[
        Literal["compact", "connected"],
        typer.Option(help="Round clusters, or chains of any shape."),
    ] = "compact",
    seed: SeedOption = 0,
    json: JsonFlag = False,
) -> None:
    """Draw the cohort as a landscape, to see which diagnoses the panel separates."""
    from hemastream.flow.cohort import summarise_cohort
    from hemastream.flow.manifest import read_manifest
    from hemastream.validation import flow
    from hemastream.validation.categories import category_key

    cases = read_manifest(manifest)
    known = {category_key(case.diagnosis) for case in cases}
    for label in [*(without or ()), *([normal] if normal else ())]:
        if category_key(label) not in known:
            raise InputError(f"No case is labelled '{label}'.")
    unwanted = set(map(category_key, without or ()))
    cases = [case for case in cases if category_key(case.diagnosis) not in unwanted]
    with report_folder(out, "map") as folder, progress_bars() as progress:
        report = flow.map_cohort(
            summarise_cohort(cases, scale=scale.value, progress=progress),
            clusters=clusters,
            structure=structure,
            seed=seed,
            sources={"Manifest": manifest.name},
            progress=progress,
        )
    deliver(report, folder, json, {"separation": ()})
