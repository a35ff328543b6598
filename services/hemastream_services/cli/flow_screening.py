"""`flow screen`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hemastream.errors import InputError
from hemastream_services.cli.flow_training import Scale
from hemastream_services.cli.output import JsonFlag, print_error, print_json, print_table, printable

if TYPE_CHECKING:
    from hemastream_schemas.overview import Lineage, Overview
    from hemastream_schemas.reports import Report

app = typer.Typer()

_COLUMNS: dict["Lineage", str] = {
    "granulocytes": "Gran",
    "monocytes": "Mono",
    "lymphocytes": "Lymph",
    "T": "T",
    "B": "B",
    "NK": "NK",
    "blasts": "Blast",
}


@app.command()
def screen(
    sources: Annotated[list[Path], typer.Argument(help="Manifests, FCS or LMD files, or folders.")],
    scale: Annotated[
        Scale, typer.Option(help="'stored' if the values are already compensated and transformed.")
    ] = Scale.auto,
    out: Annotated[
        Path | None, typer.Option(help="Also write each case's report to this folder.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Give each case's overview, with no model. If one fails, the exit code is 1."""
    from hemastream.flow.manifest import find_cases
    from hemastream.flow.report import compose_report, describe_case, write_report
    from hemastream.flow.scoring import assess_case
    from hemastream_services.app.settings import load_settings

    settings = load_settings()
    cases = find_cases(sources, settings.export, settings.qc.join_days)
    done = []
    for case in cases:
        try:
            scored = assess_case([], case, scale.value)
            if (overview := scored.case.overview) is None:
                raise InputError(scored.case.overview_fault or " ".join(scored.case.problems))
            if out:
                composed = compose_report(*scored)
                write_report(out, composed.report, composed.page)
        except (InputError, OSError) as error:
            print_error(f"Case {case.case_id}: {error}")
            continue
        report = describe_case(scored.case, None, None)
        done.append((report, overview))
        if as_json:
            fields = report.model_dump(
                include={"schema_version", "case_id", "headline", "cautions"}
            )
            print_json([fields | {"likeliest": overview.likeliest} | overview.model_dump()])
    if done and not as_json:
        _print_for_a_person(done)
    if len(done) < len(cases):
        raise typer.Exit(1)


def _print_for_a_person(done: list[tuple["Report", "Overview"]]) -> None:
    from hemastream.flow.report import overview_wording as words
    from hemastream.flow.report.wording import phenotype
    from hemastream.flow.scoring.cross_check import named
    from hemastream.presentation.text import capitalised, percent

    def figures(overview: "Overview") -> list[str]:
        shares = [overview.lineages.get(lineage) for lineage in _COLUMNS]
        ratios = (overview.cd4_to_cd8, overview.kappa_to_lambda)
        return [
            *("-" if share is None else percent(share, "") for share in shares),
            *("-" if ratio is None else words.ratio(ratio) for ratio in ratios),
        ]

    headings = ("Case", *_COLUMNS.values(), "CD4:8", "κ:λ")
    print_table(headings, ([report.case_id, *figures(overview)] for report, overview in done))
    lines = ["Per 100 leucocytes. The blast gate also holds normal cells.", ""]
    unseen = {f"{words.blind_spots(overview)}." for _, overview in done}
    for report, overview in done:
        details = [*report.cautions]
        for finding in overview.findings:
            details += [f"{capitalised(named(finding))}: {phenotype(finding.phenotype)}"]
            details += [finding.next_test]
        details += [f"{each.label}? {each.next_test}" for each in overview.differential[:2]]
        if not overview.findings and overview.detection_limits:
            details.append(f"{words.detection_limits(overview)}.")
        if len(unseen) > 1:
            details.append(f"{words.blind_spots(overview)}.")
        lines += [f"{report.case_id}. {report.headline}."]
        lines += [f"  {detail}" for detail in details if detail]
    lines += ["", *unseen] if len(unseen) == 1 else []
    typer.echo(printable("\n".join(lines)))
