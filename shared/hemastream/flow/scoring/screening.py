"""When a screening tube is enough, at a site that stains the other tubes only if it is not."""

from hemastream.flow.committee.doubts import Doubt, Reason
from hemastream.flow.model import FlowModel
from hemastream.flow.preparation.levels import PreparedCase
from hemastream_schemas.base import content_id
from hemastream_schemas.cases import CaseChecked
from hemastream_schemas.overview import Overview


def completed_by_screening(
    case: CaseChecked,
    model: FlowModel,
    prepared: PreparedCase,
    overview: Overview | None,
    screening_tube: str | None,
) -> CaseChecked:
    """The case as complete if it is just the screening tube and clearly normal; else unchanged."""
    quality = case.quality
    if case.status != "incomplete" or list(prepared.tubes) != [screening_tube]:
        return case
    if not quality or quality.atypical or not overview or overview.findings:
        return case
    as_complete = quality.model_copy(update={"missing_tubes": ()})
    diagnosis = model.diagnose(prepared.summary, as_complete, explain=False)
    if not diagnosis.normal or diagnosis.trust == "challenging":
        return case
    missing = {Doubt(Reason.MISSING_TUBE, name).sentence for name in quality.missing_tubes}
    changes = {
        "id": content_id("screened", case.id),
        "status": "complete",
        "problems": tuple(problem for problem in case.problems if problem not in missing),
        "quality": as_complete,
    }
    return case.model_copy(update=changes)
