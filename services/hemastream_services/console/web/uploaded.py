"""A report on files that somebody uploads. Nothing of it is kept."""

from collections.abc import Sequence
from pathlib import PurePath
from threading import Lock

from fastapi import UploadFile

from hemastream.errors import InputError
from hemastream.flow.cases.identity import Identity, IdentityRules, identify
from hemastream.flow.fcs import read_tube_file
from hemastream.flow.model.choice import choose_model
from hemastream.flow.report import ComposedReport, report_case
from hemastream.flow.tube import Tube
from hemastream_schemas.base import case_key
from hemastream_services.console.web.context import Caller

MAX_FILES = 30
_one_at_a_time = Lock()  # This bounds memory, and leaves the alert feed its share of the processor.


def report_on(caller: Caller, files: Sequence[UploadFile], case_id: str) -> ComposedReport:
    if len(files) > MAX_FILES:
        raise InputError(f"A case may have {MAX_FILES} files.")
    if not (in_use := caller.console.resources.models.flow_models()):
        raise InputError("No flow model is in use. Train one with `hemastream flow train`.")
    case_id, rules = case_id.strip(), caller.console.laboratory.identity
    if case_id:
        rules = rules.model_copy(update={"file_pattern": None})
    with _one_at_a_time:
        tubes, identities = zip(*(_read(file, rules) for file in files), strict=True)
        patients = {identity.patient for identity in identities if identity.patient}
        if len(patients) > 1:
            raise InputError("The files name different patients.")
        case_id = case_id or _shared_case_id(identities)
        model = choose_model(in_use, [tube.description for tube in tubes])
        if model is None:
            raise InputError(
                "The model in use was trained on simulated cases, "
                "so it scores only simulated tubes."
            )
        composed = report_case(model, tubes, case_id, next(iter(patients), None))
    caller.audit_view("upload case", case_key(case_id))
    return composed


def _read(file: UploadFile, rules: IdentityRules) -> tuple[Tube, Identity]:
    name = PurePath(file.filename or "").name or "file"
    try:
        found = read_tube_file(file.file.read())
        return found.tube, identify(found.keywords, PurePath(name), rules)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _shared_case_id(identities: Sequence[Identity]) -> str:
    named = sorted({identity.case_id for identity in identities})
    if len(named) > 1:
        raise InputError(
            f"The files seem to be of different cases: {', '.join(named)}. "
            "If they are of one case, type its id."
        )
    return named[0]
