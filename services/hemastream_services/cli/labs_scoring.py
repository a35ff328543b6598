"""`labs score`."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hemastream.errors import InputError
from hemastream_services.cli.output import (
    JsonFlag,
    print_error,
    print_json,
    print_table,
    printable,
)

if TYPE_CHECKING:
    from hemastream.labs.model import LabModel
    from hemastream_schemas.patients import PatientEvent
    from hemastream_schemas.results import LabResult
    from hemastream_services.app.settings import Settings

Scored = dict[str, Any]

_LARGEST_TABLE_EXPLAINED = 10_000
_MOST_EXPLAINED = 10
_MOST_LISTED = 1000

app = typer.Typer()
ModelOption = Annotated[
    Path | None, typer.Option(help="A model's folder. By default the model in use.")
]


def chosen_model(folder: Path | None, settings: Settings) -> LabModel:
    """The one in `folder` or else the one in use, with the site's threshold and rules."""
    from hemastream.labs.model import LabModel
    from hemastream.model_store import ModelStore

    model = LabModel.load(folder) if folder else ModelStore(settings.models_dir).lab_model()
    return settings.scoring.applied_to(model)


@app.command()
def score(
    files: Annotated[list[Path], typer.Argument(help="Tables, HL7 messages or FHIR JSON.")],
    model: ModelOption = None,
    site: Annotated[str, typer.Option(help="Read the files with this site's settings.")] = "",
    explain: Annotated[
        bool,
        typer.Option(
            "--explain",
            help="Give values, reasons and SHAP values even for a table of over "
            f"{_LARGEST_TABLE_EXPLAINED:,} rows.",
        ),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Score patients. Nothing is stored and nobody is notified."""
    from hemastream_services.app.settings import load_settings

    settings = load_settings()
    settings.intake.site_named(site or "default")
    faults: list[str] = []
    scored = _scored(files, chosen_model(model, settings), settings, site, explain, faults)
    (print_json if as_json else _print_for_people)(scored)
    for fault in faults:
        print_error(fault)
    raise typer.Exit(1 if faults else 0)


def _scored(
    files: list[Path],
    model: LabModel,
    settings: Settings,
    site: str,
    explain: bool,
    faults: list[str],
) -> Iterator[Scored]:
    """A table's rows as they stand. Messages are joined by admission, across the files."""
    from hemastream.labs.admissions import ADMISSION_GAP_DAYS, score_results
    from hemastream.labs.table import LabTable, read_file

    messages: list[LabResult | PatientEvent] = []
    for file in files:
        try:
            content = read_file(file, settings.intake.sites, origin=site)
        except (InputError, OSError) as error:
            faults.append(f"{file}: {error}")
            continue
        empty = not (
            content.ids if isinstance(content, LabTable) else content.results or content.events
        )
        found = content.faults or (["It holds no results that we score."] if empty else [])
        faults += (f"{file}: {fault}" for fault in found)
        if isinstance(content, LabTable):
            gc.freeze()  # Or the collector would walk all the table's cells, again and again.
            explained = explain or len(content) <= _LARGEST_TABLE_EXPLAINED
            for row, fields in enumerate(model.assess_many(content.values, explain=explained)):
                fields["notes"][:0] = content.remarks(row)
                yield {"id": content.ids[row], **fields}
        else:
            messages += (*content.events, *content.results)
    gap_days = settings.scoring.admission_gap_days or ADMISSION_GAP_DAYS
    for admission in score_results(messages, model, gap_days):
        patient, assessment = admission.patient, admission.assessment.model_dump()
        yield {
            "id": patient.id,
            "authority": patient.authority,
            "visit": admission.visit,
            **assessment,
        }


def _print_for_people(scored: Iterable[Scored]) -> None:
    from hemastream_schemas.scores import URGENCY

    patients = sorted(scored, key=lambda patient: -URGENCY[patient["action"]])
    if not patients:
        return
    headings = ("Patient", "Action", "APL", "Subtype", "ALL / AML / APL")
    print_table(headings, map(_row, patients[:_MOST_LISTED]))
    for patient in patients[:_MOST_EXPLAINED]:
        why = (*patient.get("reasons", ()), *patient.get("context", ()))
        said = (*why, patient["next_step"], *patient["notes"])
        if sentences := list(filter(None, said)):
            typer.echo(printable("\n  ".join([f"{patient['id']}:", *sentences])))
    counts = Counter(patient["action"] for patient in patients)
    typer.echo(f"\n{len(patients):,} scored: {', '.join(f'{n:,} {a}' for a, n in counts.items())}.")
    typer.echo("The percentages assume acute leukaemia. An action of `none` does not exclude it.")
    if len(patients) > _MOST_EXPLAINED:
        typer.echo("The most urgent come first. --json gives every patient.")


def _row(patient: Scored) -> list[str]:
    """Subtypes are shown only where something points to leukaemia."""
    verdict = [patient["id"], patient["action"], patient["apl"]]
    if patient["probabilities"] is None:
        return [*verdict, "", "too little known"]
    if patient["action"] in ("none", "review_smear"):
        return [*verdict, "", ""]
    if {"promyelocytes", "auer_rods"}.intersection(patient["rules"]) and not patient["subtype"]:
        return [*verdict, "", "the smear outranks them"]
    shares = " / ".join(f"{share:.0%}" for share in patient["probabilities"].values())
    return [*verdict, "atypical" if patient["outlier"] else patient["subtype"], shares]
