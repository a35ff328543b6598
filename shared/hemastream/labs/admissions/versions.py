"""Decides which of a value's versions counts: the latest, where a repeat is no new version."""

from collections.abc import Sequence

from hemastream.labs.admissions.reports import Report

AUTHORITY = {"preliminary": 0, "final": 1, "corrected": 2, "cancelled": 3}

_Statement = tuple[Report, str]
"""What a report says about one analyte."""


def withdraws(report: Report, analyte: str) -> bool:
    return report.status == "cancelled" or report.values[analyte] is None


def mark_superseded(reports: list[Report]) -> tuple[list[Report], set[str]]:
    """Match versions by the sender's id. Also returns the ids that were stated more than once."""
    ids = [source for report in reports if report.sources for source in report.sources.values()]
    if len(ids) == len(set(ids)):
        return reports, set()
    by_source: dict[str, list[_Statement]] = {}
    for report in sorted(reports, key=lambda each: each.order):
        for analyte, source in (report.sources or {}).items():
            by_source.setdefault(source, []).append((report, analyte))
    revised = {source for source, statements in by_source.items() if len(statements) > 1}
    lost: dict[str, list[str]] = {}
    for source in revised:
        latest = _latest_version(by_source[source])
        for report, analyte in by_source[source]:
            if _version(report) != _version(latest):
                lost.setdefault(report.id, []).append(analyte)
    return [
        report._replace(superseded=tuple(sorted({*report.superseded, *lost[report.id]})))
        if report.id in lost
        else report
        for report in reports
    ], revised


def version_that_counts(analyte: str, reports: Sequence[Report]) -> Report:
    """Among a specimen's reports, which come in rising order of authority."""
    stating = [each for each in reports if analyte in each.values]
    versions = sorted(
        (each for each in stating if analyte not in each.superseded),
        key=lambda each: () if each.is_inherited else each.order,
    )
    held = versions[0]
    for place, version in enumerate(versions[1:], start=1):
        if _replaces(version, held, analyte, versions[:place]):
            held = version
    return held


def _version(report: Report) -> tuple[int, float | None]:
    """One version can span reports, as when a result has several components."""
    return report.arrival, report.issued


def _latest_version(statements: list[_Statement]) -> Report:
    latest, seen = statements[0][0], set()
    for report, analyte in statements:
        about = report.visit, report.specimen, report.collected, analyte
        content = about, report.issued, report.status, report.values[analyte]
        is_older = report.issued and latest.issued and report.issued < latest.issued
        if content not in seen and not is_older:
            latest = report
        seen.add(content)
    return latest


def _replaces(new: Report, held: Report, analyte: str, earlier: list[Report]) -> bool:
    cancels, follows_cancellation = withdraws(new, analyte), withdraws(held, analyte)
    if new.is_inherited:
        # Release 0.1.0 went by authority, and what it decided must not change.
        return not (cancels and new.issued and held.issued and new.issued < held.issued)
    if (cancels or follows_cancellation) and new.source(analyte) and held.source(analyte):
        # They are two results, and a cancellation speaks only of its own.
        return follows_cancellation
    if any(_repeats(new, each, analyte) for each in earlier):
        return False
    if new.issued and held.issued and new.issued != held.issued:
        return new.issued > held.issued
    if not (cancels or follows_cancellation):
        if AUTHORITY[new.status] > AUTHORITY[held.status]:
            return True
        if AUTHORITY[new.status] < AUTHORITY[held.status] and not _is_rerun(new, analyte, earlier):
            return False
    return not (new.sent and held.sent and new.sent < held.sent)


def _repeats(new: Report, old: Report, analyte: str) -> bool:
    """A repeat that has a new id, because it was imported, or first read by release 0.1.0."""
    if (new.status, new.values[analyte]) != (old.status, old.values[analyte]):
        return False
    if old.is_inherited:
        return new.issued in (None, old.issued)
    return new.issued == old.issued and new.historical != old.historical


def _is_rerun(new: Report, analyte: str, earlier: list[Report]) -> bool:
    """A final value after a correction is the late original, unless that has come already."""
    finals = [each.values[analyte] for each in earlier if each.status == "final"]
    return new.status == "final" and bool(finals) and new.values[analyte] not in finals
