"""Deletes the report files of cases that are erased or have expired."""

from hemastream.flow.report import report_stem
from hemastream_services.common.removal import Removal


def erase(request: Removal) -> None:
    for case_id in request.case_ids:
        stem = report_stem(request.reports_folder, case_id)
        for suffix in (".html", ".json"):
            stem.with_suffix(suffix).unlink(missing_ok=True)


expire = erase
