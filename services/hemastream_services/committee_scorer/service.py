"""The committee-scorer stage."""

from functools import partial

from hemastream.runtime.stages.service import Service
from hemastream.runtime.stages.stage import stateless
from hemastream_schemas.base import content_id
from hemastream_schemas.cases import CaseChecked, CaseDiagnosed
from hemastream_services.common.resources import Resources


def build(resources: Resources) -> Service:
    return Service({"committee-scorer": stateless(partial(diagnose, resources), batch_size=2)})


def diagnose(resources: Resources, case: CaseChecked) -> list[CaseDiagnosed]:
    """A case that could not be checked passes through, so that its report can say why."""
    diagnosis = None
    if case.model and case.quality:
        model = resources.models.flow_model(case.model)
        prepared = model.prepare([resources.load_tube(tube) for tube in case.tubes])
        diagnosis = model.diagnose(prepared, case.quality)
    fields = dict(case) | {"id": content_id("diagnosed", case.id), "diagnosis": diagnosis}
    del fields["kind"]
    return [CaseDiagnosed(**fields)]
