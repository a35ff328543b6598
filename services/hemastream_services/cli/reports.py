"""`reports list`, `show` and `export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hemastream.errors import InputError
from hemastream_services.cli.console_store import open_console, operator, print_rows
from hemastream_services.cli.output import JsonFlag, print_json, printable

if TYPE_CHECKING:
    from hemastream_schemas.reports import Report
    from hemastream_services.common.resources import Resources

app = typer.Typer()

Revision = Annotated[int | None, typer.Option(min=0, max=10**9, help="By default the latest.")]


@app.command("list")
def list_(
    search: Annotated[str, typer.Option(help="Part of a case id, patient id or diagnosis.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """List each case's latest report, those that most need a person first."""
    from hemastream_services.console.store.flow.cases import list_cases
    from hemastream_services.console.store.ordering import Window

    columns = ["case_id", "finding", "needs_review", "reviewed", "signed_out"]
    with open_console().database.read() as connection:
        print_rows(list_cases(connection, None, Window(search)), columns, as_json, connection)


@app.command()
def show(case_id: str, revision: Revision = None, as_json: JsonFlag = False) -> None:
    """Print a case's finding. With --json, its whole report."""
    from hemastream.flow.report import sign_out, wording
    from hemastream_services.console.exports import as_read

    _, report = _open_report(case_id, revision)
    if as_json:
        print_json([report.model_dump(mode="json")])
        return
    report = as_read(report)
    lines = [
        f"{report.case_id}, revision {report.revision}. {sign_out.status(report)}.",
        sign_out.warning(report),
        report.summary,
        sign_out.advice(report),
        report.sign_out.comment if report.sign_out else "",
        *report.cautions,
        wording.simulation_warning(report),
    ]
    typer.echo(printable("\n".join(filter(None, lines))))


@app.command()
def export(
    case_id: str,
    out: Annotated[Path, typer.Option(help="The file to write.")],
    form: Annotated[Literal["html", "pdf", "json", "fhir"], typer.Option("--format")] = "html",
    revision: Revision = None,
) -> None:
    """Write a report to a file."""
    import orjson

    from hemastream_services.app.settings import load_settings
    from hemastream_services.console.exports import fhir_of, page_of, pdf_of

    resources, report = _open_report(case_id, revision)
    if form == "json":
        out.write_bytes(report.model_dump_json().encode())
    elif form == "pdf":
        out.write_bytes(pdf_of(resources, report, load_settings().reports.pdf_fonts))
    elif form == "fhir":
        out.write_bytes(orjson.dumps(fhir_of(resources, report)))
    else:
        out.write_bytes(page_of(resources, report).encode())


@app.command("export-reviews")
def export_reviews(out: Annotated[Path, typer.Option(help="A new or empty folder.")]) -> None:
    """Write the reviewed cases as FCS files with a manifest, for `flow train`."""
    from hemastream.files import write_atomically
    from hemastream_services.console.store.access import audit
    from hemastream_services.console.training_export import training_files

    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty.")
    resources = open_console()
    with resources.database.write() as connection:
        audit.record(connection, operator(), "export reviews")
    for name, content in training_files(resources):
        write_atomically(out / name, content)
        if name.endswith(".csv"):
            typer.echo(f"Wrote {out / name}.")


def _open_report(case_id: str, revision: int | None) -> tuple["Resources", "Report"]:
    from hemastream_schemas.base import case_key
    from hemastream_services.console.store.access import audit
    from hemastream_services.console.store.flow.cases import find_report

    resources = open_console()
    with resources.database.write() as connection:
        report = find_report(connection, case_key(case_id), revision)
        if report is None:
            raise InputError(
                f"There is no such report of {case_id}. See `hemastream reports list`."
            )
        audit.record(connection, operator(), "view case", report.key)
    return resources, report
