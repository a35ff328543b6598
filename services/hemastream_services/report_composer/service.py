"""The report-composer stage."""

from functools import partial

from hemastream.flow.report import compose_report, write_report
from hemastream.flow.scoring.overviewing import screen
from hemastream.runtime.stages.service import Service
from hemastream.runtime.stages.stage import stateless
from hemastream_schemas.cases import CaseDiagnosed
from hemastream_schemas.reports import Report
from hemastream_services.common.resources import Resources
from hemastream_services.report_composer.settings import ReportSettings


def build(settings: ReportSettings, resources: Resources) -> Service:
    stage = stateless(partial(compose, settings, resources), batch_size=2)
    return Service({"report-composer": stage})


def compose(settings: ReportSettings, resources: Resources, case: CaseDiagnosed) -> list[Report]:
    """The page and the files are durable before the report is announced."""
    model = resources.models.flow_model(case.model) if case.model else None
    drawn = case.all_tubes if case.diagnosis or case.overview else ()
    tubes = [resources.load_tube(tube) for tube in drawn]
    prepared = model.prepare(tubes) if model and case.diagnosis else None
    # No message carries events, so they are gated again, but only to be drawn.
    screened, _ = screen(case, model, tubes if case.overview else [])
    composed = compose_report(case, model, prepared, screened)
    resources.event_store.put(composed.page.encode())
    write_report(settings.folder_in(resources.data_dir), composed.report, composed.page)
    return [composed.report]
