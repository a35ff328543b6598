"""The report-composer, order-matcher and report-sender stages."""

from datetime import timedelta
from functools import partial
from typing import Any

from hemastream.runtime.stages.service import Service
from hemastream.runtime.stages.stage import Stage
from hemastream_services.common.resources import Resources
from hemastream_services.report_composer.orders.removal import run_sweeps
from hemastream_services.report_composer.orders.stage import OrderMatcher
from hemastream_services.report_composer.orders.state import NumberState
from hemastream_services.report_composer.revisions import Composer
from hemastream_services.report_composer.sending.stage import build_sending
from hemastream_services.report_composer.settings import ReportSettings
from hemastream_services.report_composer.state import ReportState


def build(settings: ReportSettings, resources: Resources) -> Service:
    matcher = OrderMatcher(timedelta(days=settings.order_days))
    sending = build_sending(settings, resources)
    stages: dict[str, Stage[Any, Any]] = {
        "report-composer": Stage(Composer(settings, resources).handle, ReportState, batch_size=2),
        "order-matcher": Stage(matcher.handle, NumberState),
        **sending.stages,
    }
    return Service(
        stages, {"order-expiry": partial(run_sweeps, resources.database), **sending.workers}
    )
