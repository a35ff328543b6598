"""A report on files that somebody uploads. Nothing of it is kept."""

import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import PurePath
from threading import Lock

from fastapi import UploadFile

from hemastream.errors import InputError
from hemastream.flow.cases.grouping import FoundFile, LabelledCase, group_files
from hemastream.flow.cases.identity import IdentityRules
from hemastream.flow.report import ComposedReport, compose_report
from hemastream.flow.scoring import assess_case
from hemastream_schemas.base import case_key
from hemastream_services.console.web.context import Caller

MAX_FILES = 30
_one_at_a_time = Lock()  # This bounds memory, and leaves the alert feed its share of the processor.


def report_on(caller: Caller, files: Sequence[UploadFile], case_id: str) -> ComposedReport:
    if len(files) > MAX_FILES:
        raise InputError(f"A case may have {MAX_FILES} files.")
    in_use = caller.console.resources.models.flow_models()
    laboratory, typed_id = caller.console.laboratory, case_id.strip()
    with _one_at_a_time:
        found = [_identified(file, laboratory.identity, typed_id) for file in files]
        case, *others = group_files(found, laboratory.join_days, typed_id)
        if others:
            for file in found:
                file.read()  # A damaged file has no id, and its own fault is the one to report.
            raise InputError(_why_not_one_case([case, *others], laboratory.join_days))
        _refuse_rival_tubes(found)
        scored = assess_case(in_use, case, screening_tube=laboratory.screening_tube)
        composed = compose_report(*scored)
    caller.audit_view("upload case", case_key(case.case_id))
    return composed


def _identified(file: UploadFile, rules: IdentityRules, typed_id: str) -> FoundFile:
    """With a typed id a name need not fit the pattern, but one that does still says whose it is."""
    name = PurePath(file.filename or "").name or "file"
    if typed_id and not re.search(rules.file_pattern, name):
        rules = rules.model_copy(update={"file_pattern": ""})
    return FoundFile(file.file.read(), PurePath(name), rules)


def _refuse_rival_tubes(files: Sequence[FoundFile]) -> None:
    """Two runs of a tube are a repeat only if the files themselves say that they are one case's."""
    for one, other in combinations(files, 2):
        one_case = one.identity.case_id == other.identity.case_id and not one.identity.made_up
        if (
            not one_case
            and one.markers
            and one.markers == other.markers
            and one.source != other.source
        ):
            raise InputError(
                f"{one.name} and {other.name} have the same markers, so they may be of different "
                "cases. Choose one case's files, and only one run of a tube that was repeated."
            )


def _why_not_one_case(cases: Sequence[LabelledCase], join_days: float) -> str:
    advice = "If they are of one case, type its id."
    if any(case.sample > 1 for case in cases):
        advice = f"Tubes that were measured more than {join_days:g} days apart are never joined."
    named = ", ".join(sorted(case.case_id for case in cases))
    return f"The files seem to be of different cases: {named}. {advice}"
