"""Reviewed cases as a cohort to train on."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from hemastream.errors import InputError
from hemastream.flow.fcs import tube_to_fcs
from hemastream.flow.report.exports.fcs import as_linear
from hemastream.flow.report.standing import Standing
from hemastream.flow.tube import stains_of
from hemastream.tables import write_csv
from hemastream_schemas.cases import StoredTube
from hemastream_schemas.reports import Report
from hemastream_services.common.resources import Resources
from hemastream_services.console.store.flow.cases import accepted_cases, find_report

File = tuple[str, bytes]
Stains = frozenset[str]

_FEWEST_SCREENED = 3  # As in training: fewer cases that stop at one tube are accidents.


@dataclass(frozen=True)
class _Case:
    key: str
    case_id: str
    diagnosis: str
    tubes: dict[Stains, StoredTube]
    """The last run of each."""
    names: dict[Stains, str]
    """In the panel of the model that scored the case. Empty if none did."""


def training_files(resources: Resources) -> Iterator[File]:
    """Each accepted case's tubes, then `manifest.csv`, and `left-out.csv` if any case was."""
    cases: list[_Case] = []
    listed: list[tuple[str, ...]] = []
    left_out: list[tuple[str, ...]] = []
    for report in _accepted(resources):
        try:
            cases.append(_case(resources, report))
        except InputError as error:
            left_out.append((report.case_id, str(error)))
    names, panels = _tube_names(cases), Counter(frozenset(case.tubes) for case in cases)
    for case in cases:
        try:
            _check_complete(case, panels)
            files = _files(resources, case, case.names or names)
        except InputError as error:
            left_out.append((case.case_id, str(error)))
            continue
        yield from files.values()
        listed += [(case.case_id, tube, files[tube][0], case.diagnosis) for tube in sorted(files)]
    yield "manifest.csv", _csv(("case_id", "tube", "file", "diagnosis"), listed)
    if left_out:
        yield "left-out.csv", _csv(("case_id", "reason"), left_out)


def _accepted(resources: Resources) -> Iterator[Report]:
    with resources.database.read() as connection:
        accepted = accepted_cases(connection)
    for key in accepted:
        with resources.database.read() as connection:
            report = find_report(connection, key)
        if report:  # Or it was erased meanwhile.
            yield report


def _case(resources: Resources, report: Report) -> _Case:
    """A case that no model knew is kept: that is how a first model is trained."""
    standing = Standing.of(report)
    if report.pending_review or not standing or standing.reopened or not standing.diagnosis:
        raise InputError("Its review is not signed out yet.")
    if report.status not in ("complete", "no_model"):
        raise InputError(" ".join(report.problems) or "The case is not complete.")
    tubes = {stains_of(stored.description): stored for stored in report.tubes}
    names = {}
    if report.model:
        panel = resources.models.flow_model(report.model).panel
        for number, (stains, stored) in enumerate(tubes.items(), start=1):
            names[stains] = panel.recognise(stored.description) or str(number)
    return _Case(report.key, report.case_id, standing.diagnosis, tubes, names)


def _tube_names(cases: Sequence[_Case]) -> dict[Stains, str]:
    """A tube is known by its stains, since the order of arrival differs from case to case."""
    names: dict[Stains, str] = {}
    for case in cases:
        names |= {stains: name for stains, name in case.names.items() if name not in names.values()}
    free = (name for name in map(str, count(1)) if name not in names.values())
    for stains, _ in Counter(stains for case in cases for stains in case.tubes).most_common():
        if stains not in names:
            names[stains] = next(free)
    return names


def _check_complete(case: _Case, panels: Counter[frozenset[Stains]]) -> None:
    """With no model to say so, a tube is missing if more cases have it beside this case's tubes."""
    own = frozenset(case.tubes)
    if case.names or (len(own) == 1 and panels[own] >= _FEWEST_SCREENED):
        return
    for panel, cases in panels.most_common():
        if panel > own and cases > panels[own]:
            missing = sorted(", ".join(sorted(stains)) for stains in panel - own)
            raise InputError(" ".join(f"The tube with {each} is missing." for each in missing))


def _files(resources: Resources, case: _Case, names: dict[Stains, str]) -> dict[str, File]:
    files = {}
    for number, (stains, stored) in enumerate(case.tubes.items(), start=1):
        content = tube_to_fcs(as_linear(resources.load_tube(stored)))
        files[names[stains]] = (f"tubes/{case.key}-{number}.fcs", content)
    return files


def _csv(headings: tuple[str, ...], rows: list[tuple[str, ...]]) -> bytes:
    text = io.StringIO(newline="")
    write_csv(text, headings, rows)
    return text.getvalue().encode()
