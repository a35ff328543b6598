"""From a case's tubes to its result: `selection`, then `check_case`, then `diagnose_case`.

The stream takes these steps in two services. `assess_case` takes them all at once.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple
from zlib import crc32

import numpy as np

from hemastream.errors import InputError
from hemastream.flow.cases.grouping import LabelledCase
from hemastream.flow.cases.samples import REUSED_ID
from hemastream.flow.model import FlowModel
from hemastream.flow.overview import ScreenedCase
from hemastream.flow.preparation.levels import PreparedCase, why_nothing_fits
from hemastream.flow.preparation.panel import ScaleMode
from hemastream.flow.scoring.cross_check import cross_checked
from hemastream.flow.scoring.overviewing import screen
from hemastream.flow.scoring.screening import completed_by_screening
from hemastream.flow.scoring.selection import (
    NO_MODEL,
    ReceivedTube,
    Selection,
    choose_model,
    select,
)
from hemastream.flow.tube import Tube
from hemastream_schemas.base import content_id
from hemastream_schemas.cases import CaseChecked, CaseDiagnosed, StoredTube
from hemastream_schemas.diagnoses import Quality, QualityFinding


class ScoredCase(NamedTuple):
    case: CaseDiagnosed
    model: FlowModel | None
    prepared: PreparedCase | None
    screened: ScreenedCase | None


def score_case(
    models: Sequence[FlowModel], case: LabelledCase, screening_tube: str | None = None
) -> ScoredCase:
    """Raises `InputError` where the stream would report that the case was not scored."""
    scored = assess_case(models, case, screening_tube=screening_tube)
    if scored.model is None:
        raise InputError(_why_not_scored(models, case.read()))
    return scored


def assess_case(
    models: Sequence[FlowModel],
    case: LabelledCase,
    scale: ScaleMode = "auto",
    screening_tube: str | None = None,
) -> ScoredCase:
    """The overview, and a diagnosis if one of the models fits. A model has its own `scale`."""
    now = datetime.now(UTC)
    tubes = case.read()
    patients = case.patients_named or [case.patient] * len(tubes)
    names = case.tube_names or [""] * len(tubes)
    # By content, so that a copy of a file counts once.
    events: dict[str, Tube] = {}
    received: dict[str, ReceivedTube] = {}
    for tube, patient, name in zip(tubes, patients, names, strict=True):
        if len(tube.events):
            id_ = content_id(tube.description, crc32(np.ascontiguousarray(tube.events).data))
            stored = StoredTube(id=id_, description=tube.description, chunks=(), name=name)
            events[id_] = tube
            received[id_] = ReceivedTube(stored=stored, patient=patient, received_at=now)
    if not received:
        raise InputError("The case has no events.")
    selection = select(list(received.values()), models, listed=not case.patients_named)
    if case.identity_doubt:
        selection = replace(selection, identity_doubt=case.identity_doubt)
    if selection.status == "no_model":
        problems = [problem for problem in selection.problems if problem != NO_MODEL]
        problems += [_why_not_scored(models, tubes)] if models else []
        problems += [f"{empty} file(s) hold no events."] if (empty := _empty(tubes)) else []
        selection = replace(selection, problems=problems)
    model = selection.model
    used = [events[tube.stored.id] for tube in (*selection.tubes, *selection.added)]
    prepared = model.prepare(used) if model else None
    checked = check_case(case.case_id, case.sample, selection, prepared, 1, now)
    checked = completed_by_screening(checked, model, prepared, used, screening_tube)
    return diagnose_case(checked, model, prepared, used, scale)


def check_case(
    case_id: str,
    sample: int,
    selection: Selection,
    prepared: PreparedCase | None,
    revision: int,
    received_at: datetime,
) -> CaseChecked:
    """Quality control of the selected tubes. They are `prepared` if a model fits them."""
    model = selection.model
    problems = [*selection.problems, *([REUSED_ID] if sample > 1 else [])]
    quality = model.check(prepared) if model and prepared else None
    if quality and selection.identity_doubt:
        quality = _with_identity_finding(quality, selection.identity_doubt)
    elif selection.identity_doubt:
        problems.append(selection.identity_doubt)
    tubes = tuple(tube.stored for tube in selection.tubes)
    added = tuple(tube.stored for tube in selection.added)
    model_hash = model.hash if model else None
    return CaseChecked(
        id=content_id(case_id, revision, [tube.id for tube in tubes + added], problems, model_hash),
        case_id=case_id,
        revision=revision,
        sample=sample,
        patient=selection.patient,
        status=selection.status,
        problems=tuple(problems),
        tubes=tubes,
        added_tubes=added,
        model=model_hash,
        quality=quality,
        received_at=received_at,
    )


def diagnose_case(
    case: CaseChecked,
    model: FlowModel | None,
    prepared: PreparedCase | None,
    tubes: Sequence[Tube],
    scale: ScaleMode = "auto",
) -> ScoredCase:
    """The overview of all the case's `tubes`, and the committee's diagnosis checked against it.

    A case that could not be checked passes through, so that its report can say why.
    """
    screened, fault = screen(case, model, tubes, scale)
    overview = screened.overview if screened else None
    case = case.model_copy(update={"overview": overview, "overview_fault": fault})
    diagnosis = None
    if model and prepared and case.quality:
        diagnosis = cross_checked(model.diagnose(prepared, case.quality), case)
    fields = dict(case) | {"id": content_id("diagnosed", case.id), "diagnosis": diagnosis}
    del fields["kind"]
    return ScoredCase(CaseDiagnosed(**fields), model, prepared, screened)


def _empty(tubes: Sequence[Tube]) -> int:
    return sum(not len(tube.events) for tube in tubes)


def _with_identity_finding(quality: Quality, reason: str) -> Quality:
    """A finding makes the case atypical: it goes to a person, and is never `confident`."""
    first, *others = quality.tubes
    findings = (*first.findings, QualityFinding(check="identity", reason=reason))
    first = first.model_copy(update={"findings": findings})
    return quality.model_copy(update={"tubes": (first, *others)})


def _why_not_scored(models: Sequence[FlowModel], tubes: Sequence[Tube]) -> str:
    if nearest := choose_model(models, [tube.description for tube in tubes]):
        return why_nothing_fits(nearest.panel, tubes)
    return "A model trained on simulated cases scores only simulated tubes."
