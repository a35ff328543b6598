"""When a screening tube is enough, at a site that stains the other tubes only if it is not."""

from collections.abc import Sequence

from hemastream.flow.committee.doubts import Doubt, Reason
from hemastream.flow.model import FlowModel
from hemastream.flow.preparation.levels import PreparedCase
from hemastream.flow.scoring.overviewing import screen
from hemastream.flow.tube import Tube
from hemastream_schemas.base import content_id
from hemastream_schemas.cases import CaseChecked


def completed_by_screening(
    case: CaseChecked,
    model: FlowModel | None,
    prepared: PreparedCase | None,
    tubes: Sequence[Tube],
    screening_tube: str | None,
) -> CaseChecked:
    """The case as complete if it is just the screening tube and clearly normal; else unchanged."""
    quality = case.quality
    if not (model and prepared and quality) or list(prepared.tubes) != [screening_tube]:
        return case
    # Any other problem, such as a tube that arrived in part, may mean that more was stained.
    missing = {Doubt(Reason.MISSING_TUBE, name).sentence for name in quality.missing_tubes}
    if not missing or set(case.problems) != missing:
        return case
    as_complete = quality.model_copy(update={"missing_tubes": ()})
    diagnosis = model.diagnose(prepared.summary, as_complete, explain=False)
    if not diagnosis.normal or diagnosis.trust == "challenging":
        return case
    screened, _ = screen(case, model, tubes)
    if not screened or screened.overview.findings:
        return case
    id_ = content_id("screened", case.id)
    changes = {"id": id_, "status": "complete", "problems": (), "quality": as_complete}
    return case.model_copy(update=changes)
