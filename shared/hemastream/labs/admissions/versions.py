"""Decides which of a value's versions counts: the latest, where a repeat is no new version."""

from collections.abc import Sequence

from hemastream.labs.admissions.reports import AMENDMENTS, LabReport

STATUS_RANK = {"preliminary": 0, "final": 1, "corrected": 2, "cancelled": 3}

_Statement = tuple[LabReport, str]
"""What a report says about one analyte."""


def withdraws(report: LabReport, analyte: str) -> bool:
    return report.status == "cancelled" or report.values[analyte] is None


def mark_superseded(reports: list[LabReport]) -> tuple[list[LabReport], dict[str, list[int]]]:
    """Match versions by the sender's id.

    Also numbers the results that have several versions, and returns those numbers by report id.
    """
    ids = [source for report in reports if report.sources for source in report.sources.values()]
    if len(ids) == len(set(ids)):
        return reports, {}
    by_source: dict[str, list[list[_Statement]]] = {}
    for report in sorted(reports, key=lambda each: each.order):
        for analyte, source in (report.sources or {}).items():
            _result_of(report, by_source.setdefault(source, [])).append((report, analyte))
    several = (each for results in by_source.values() for each in results if len(each) > 1)
    revised: dict[str, list[int]] = {}
    lost: dict[str, list[str]] = {}
    for number, statements in enumerate(several):
        latest = _latest_version(statements)
        for report, analyte in statements:
            revised.setdefault(report.id, []).append(number)
            if _version(report) != _version(latest):
                lost.setdefault(report.id, []).append(analyte)
    return [
        report._replace(superseded=tuple(sorted({*report.superseded, *lost[report.id]})))
        if report.id in lost
        else report
        for report in reports
    ], revised


def version_that_counts(analyte: str, reports: Sequence[LabReport]) -> LabReport:
    """Among a specimen's reports, which come in rising order of status."""
    stating = [each for each in reports if analyte in each.values]
    versions = sorted(
        (each for each in stating if analyte not in each.superseded),
        key=lambda each: () if each.is_from_version_1 else each.order,
    )
    held = versions[0]
    for place, version in enumerate(versions[1:], start=1):
        if _replaces(version, held, analyte, versions[:place]):
            held = version
    return held


def _result_of(report: LabReport, results: list[list[_Statement]]) -> list[_Statement]:
    """Which of the results under its id a report is about: exported files reuse ids."""
    for statements in reversed(results):
        if any(_same_draw(report, earlier) for earlier, _ in statements):
            return statements
    if not (results and _may_move(report, results[-1][-1][0])):
        results.append([])
    return results[-1]


def _same_draw(one: LabReport, other: LabReport) -> bool:
    names_differ = one.specimen and other.specimen and one.specimen != other.specimen
    return one.collected == other.collected and not names_differ


def _may_move(new: LabReport, old: LabReport) -> bool:
    """Whether a report with another collection time or specimen can be of the same result."""
    if new.status in AMENDMENTS or new.collected is None or old.collected is None:
        return True
    if new.issued is None or old.issued is None:
        return False
    # No result is issued before its blood is drawn.
    return max(new.collected, old.collected) <= min(new.issued, old.issued)


def _version(report: LabReport) -> tuple[int, float | None]:
    """One version can span reports, as when a result has several components."""
    return report.arrival, report.issued


def _latest_version(statements: list[_Statement]) -> LabReport:
    latest, seen = statements[0][0], set()
    for report, analyte in statements:
        about = report.visit, report.specimen, report.collected, analyte
        content = about, report.issued, report.status, report.values[analyte]
        is_older = report.issued and latest.issued and report.issued < latest.issued
        if content not in seen and not is_older:
            latest = report
        seen.add(content)
    return latest


def _replaces(new: LabReport, held: LabReport, analyte: str, earlier: list[LabReport]) -> bool:
    cancels, follows_cancellation = withdraws(new, analyte), withdraws(held, analyte)
    if new.is_from_version_1:
        # Release 0.1.0 went by status, and what it decided must not change.
        return not (cancels and new.issued and held.issued and new.issued < held.issued)
    if (cancels or follows_cancellation) and new.source(analyte) and held.source(analyte):
        # They are two results, and a cancellation speaks only of its own.
        return follows_cancellation
    if any(_repeats(new, each, analyte) for each in earlier):
        return False
    if new.issued and held.issued and new.issued != held.issued:
        return new.issued > held.issued
    if not (cancels or follows_cancellation):
        if STATUS_RANK[new.status] > STATUS_RANK[held.status]:
            return True
        if STATUS_RANK[new.status] < STATUS_RANK[held.status] and not _is_rerun(
            new, analyte, earlier
        ):
            return False
    return not (new.sent and held.sent and new.sent < held.sent)


def _repeats(new: LabReport, old: LabReport, analyte: str) -> bool:
    """A repeat that has a new id, because it was imported, or first read by release 0.1.0."""
    if (new.status, new.values[analyte]) != (old.status, old.values[analyte]):
        return False
    if old.is_from_version_1:
        return new.issued in (None, old.issued)
    return new.issued == old.issued and new.historical != old.historical


def _is_rerun(new: LabReport, analyte: str, earlier: list[LabReport]) -> bool:
    """A final value after a correction is the late original, unless that has come already."""
    finals = [each.values[analyte] for each in earlier if each.status == "final"]
    return new.status == "final" and bool(finals) and new.values[analyte] not in finals
