"""`labs score`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hemastream.errors import InputError
from hemastream.parallel import collect_garbage_less_often, forked_map
from hemastream_services.cli.output import (
    JsonFlag,
    json_lines,
    print_bytes,
    print_error,
    print_table,
    printable,
)

if TYPE_CHECKING:
    from hemastream.labs.model import LabModel
    from hemastream.labs.table import LabTable
    from hemastream_schemas.patients import PatientEvent
    from hemastream_schemas.results import LabResult
    from hemastream_services.app.settings import Settings

Scored = dict[str, Any]
Part = Callable[[], Iterable[Scored]]
"""Work that any core can do."""

_LARGEST_TABLE_EXPLAINED = 10_000
_ROWS_PER_PART = 4096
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
    collect_garbage_less_often()
    from hemastream_services.app.settings import load_settings

    settings = load_settings()
    settings.intake.site_named(site or "default")
    faults: list[str] = []
    parts = _parts(files, chosen_model(model, settings), settings, site, explain, faults)
    if as_json:
        for own in parts:
            print_bytes(forked_map(lambda part: json_lines(part()), own))
    else:
        _print_for_people(scored for own in parts for part in own for scored in part())
    for fault in faults:
        print_error(fault)
    raise typer.Exit(1 if faults else 0)


def _parts(
    files: list[Path],
    model: LabModel,
    settings: Settings,
    site: str,
    explain: bool,
    faults: list[str],
) -> Iterator[list[Part]]:
    """Of each table, whose rows stand as they are. Then the messages of all files, by admission."""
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
            explained = explain or len(content) <= _LARGEST_TABLE_EXPLAINED
            starts = range(0, len(content), _ROWS_PER_PART)
            yield [partial(_rows, content, start, model, explained) for start in starts]
        else:
            messages += (*content.events, *content.results)
    if messages:
        yield [partial(_admissions, messages, model, settings)]


def _rows(table: LabTable, start: int, model: LabModel, explain: bool) -> Iterator[Scored]:
    scored = model.assess_many(table.values[start : start + _ROWS_PER_PART], explain=explain)
    for row, fields in enumerate(scored, start):
        fields["notes"][:0] = table.remarks(row)
        yield {"id": table.ids[row], **fields}


def _admissions(
    messages: list[LabResult | PatientEvent], model: LabModel, settings: Settings
) -> Iterator[Scored]:
    from hemastream.labs.admissions import ADMISSION_GAP_DAYS, score_results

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
