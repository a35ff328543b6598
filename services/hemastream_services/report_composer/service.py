"""The report-composer stage."""

from hemastream.runtime.stages.service import Service
from hemastream.runtime.stages.stage import Stage
from hemastream_services.common.resources import Resources
from hemastream_services.report_composer.revisions import Composer
from hemastream_services.report_composer.settings import ReportSettings
from hemastream_services.report_composer.state import ReportState


def build(settings: ReportSettings, resources: Resources) -> Service:
    stage = Stage(Composer(settings, resources).handle, ReportState, batch_size=2)
    return Service({"report-composer": stage})
