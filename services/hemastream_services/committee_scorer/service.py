"""The committee-scorer stage."""

from functools import partial

from hemastream.flow.report.composition import draft_report
from hemastream.flow.scoring import diagnose_case
from hemastream.runtime.stages.service import Service
from hemastream.runtime.stages.stage import stateless
from hemastream_schemas.cases import CaseChecked, CaseDiagnosed
from hemastream_schemas.codec import encode
from hemastream_schemas.topics import FLOW_DIAGNOSES
from hemastream_services.common.resources import Resources


def build(resources: Resources) -> Service:
    return Service({"committee-scorer": stateless(partial(diagnose, resources), batch_size=2)})


def diagnose(resources: Resources, case: CaseChecked) -> list[CaseDiagnosed]:
    model = resources.models.flow_model(case.model) if case.model else None
    tubes = [resources.load_tube(tube) for tube in case.all_tubes]
    prepared = model.prepare(tubes) if model else None
    scored = diagnose_case(case, model, prepared, tubes)
    # The plots are drawn here, where the events are already prepared and gated.
    drafted = scored.case.model_copy(update={"draft": draft_report(*scored)})
    return [drafted if len(encode(drafted)) <= FLOW_DIAGNOSES.max_bytes else scored.case]
