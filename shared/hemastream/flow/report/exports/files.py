"""A folder that holds each case's latest report, as JSON and as a page."""

import re
from pathlib import Path

import orjson
from pydantic import AwareDatetime, ValidationError

from hemastream.files import write_atomically
from hemastream.flow.report.composition import ComposedReport
from hemastream.flow.report.exports.fcs import to_fcs
from hemastream.flow.report.exports.fhir import to_fhir
from hemastream_schemas.base import Record, case_key
from hemastream_schemas.reports import Report

_LONGEST_STEM = 80
_DEVICE_NAME = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


class _Written(Record):
    case_id: str
    revision: int
    received_at: AwareDatetime


def safe_name(text: str) -> str:
    """The text itself if it is a harmless file name on any system; else its gist and its hash."""
    gist = re.sub(r"[^\w-]+", "_", text, flags=re.ASCII).strip("_-")[:_LONGEST_STEM]
    if gist and gist == text and not _DEVICE_NAME.fullmatch(text):
        return text
    return _with_hash(gist, text)


def _with_hash(gist: str, case_id: str) -> str:
    return f"{gist}~{case_key(case_id)[:12]}"


def report_stem(folder: Path, case_id: str) -> Path:
    """The path of a case's files, without their suffix. It never holds a dot of its own."""
    plain = folder / safe_name(case_id)
    other = _written(plain)
    # On Windows and macOS, cases `a1` and `A1` would share a file.
    taken = other is not None and other.case_id != case_id
    return folder / _with_hash(plain.name, case_id) if taken else plain


def write_report(folder: Path, report: Report, page: str) -> Path:
    """Write `NAME.html` and `NAME.json`, unless a later revision is there. Returns the first."""
    stem = report_stem(folder, report.case_id)
    old = _written(stem)
    if not old or (old.received_at, old.revision) <= (report.received_at, report.revision):
        write_atomically(stem.with_suffix(".html"), page.encode())
        # Last, so that whoever finds the JSON finds its page.
        write_atomically(stem.with_suffix(".json"), report.model_dump_json(indent=1).encode())
    return stem.with_suffix(".html")


def read_report(folder: Path, case_id: str) -> Report | None:
    """None if the case's file is gone or damaged."""
    try:
        return Report.model_validate_json(
            report_stem(folder, case_id).with_suffix(".json").read_bytes()
        )
    except (FileNotFoundError, ValidationError):
        return None


def write_exports(folder: Path, composed: ComposedReport, *, with_fcs: bool = True) -> Path:
    """Beside the report, write `NAME.fhir.json` and a `NAME.tube-N.fcs` for each tube."""
    report, prepared = composed.report, composed.prepared
    page = write_report(folder, report, composed.page)
    resource = orjson.dumps(to_fhir(report, composed.page), option=orjson.OPT_INDENT_2)
    write_atomically(page.with_suffix(".fhir.json"), resource)
    if with_fcs and prepared:
        for tube in prepared.tubes:
            path = page.with_suffix(f".tube-{safe_name(tube)}.fcs")
            write_atomically(path, to_fcs(report, prepared, tube))
    return page


def _written(stem: Path) -> _Written | None:
    try:
        return _Written.model_validate_json(stem.with_suffix(".json").read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
