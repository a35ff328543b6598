"""From a case's tubes to its result: `selection`, then `check_case`, then `diagnose_case`.

The stream takes these steps in two services. `score_case` takes them all at once.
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
from hemastream.flow.preparation.levels import PreparedCase, why_nothing_fits
from hemastream.flow.scoring.selection import ReceivedTube, Selection, choose_model, select
from hemastream.flow.tube import Tube
from hemastream_schemas.base import content_id
from hemastream_schemas.cases import CaseChecked, CaseDiagnosed, StoredTube
from hemastream_schemas.diagnoses import Quality, QualityFinding


class ScoredCase(NamedTuple):
    case: CaseDiagnosed
    model: FlowModel
    prepared: PreparedCase


def score_case(models: Sequence[FlowModel], case: LabelledCase) -> ScoredCase:
    """Raises `InputError` where the stream would report that the case was not scored."""
    now = datetime.now(UTC)
    tubes = case.read()
    patients = case.patients_named or [case.patient] * len(tubes)
    # By content, so that a copy of a file counts once.
    events: dict[str, Tube] = {}
    received: dict[str, ReceivedTube] = {}
    for tube, patient in zip(tubes, patients, strict=True):
        if len(tube.events):
            id_ = content_id(tube.description, crc32(np.ascontiguousarray(tube.events).data))
            stored = StoredTube(id=id_, description=tube.description, chunks=())
            events[id_] = tube
            received[id_] = ReceivedTube(stored=stored, patient=patient, received_at=now)
    selection = select(list(received.values()), models, listed=not case.patients_named)
    if not (model := selection.model):
        raise InputError(_why_not_scored(models, tubes))
    if case.identity_doubt:
        selection = replace(selection, identity_doubt=case.identity_doubt)
    prepared = model.prepare([events[tube.stored.id] for tube in selection.tubes])
    checked = check_case(case.case_id, case.sample, selection, prepared, 1, now)
    return ScoredCase(diagnose_case(checked, model, prepared), model, prepared)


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
    tubes = tuple(tube.stored for tube in selection.tubes)
    model_hash = model.hash if model else None
    return CaseChecked(
        id=content_id(case_id, revision, [tube.id for tube in tubes], problems, model_hash),
        case_id=case_id,
        revision=revision,
        patient=selection.patient,
        status=selection.status,
        problems=tuple(problems),
        tubes=tubes,
        model=model_hash,
        quality=quality,
        received_at=received_at,
    )


def diagnose_case(
    case: CaseChecked, model: FlowModel | None, prepared: PreparedCase | None
) -> CaseDiagnosed:
    """A case that could not be checked passes through, so that its report can say why."""
    diagnosis = None
    if model and prepared and case.quality:
        diagnosis = model.diagnose(prepared, case.quality)
    fields = dict(case) | {"id": content_id("diagnosed", case.id), "diagnosis": diagnosis}
    del fields["kind"]
    return CaseDiagnosed(**fields)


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
