"""The tile-qc stage."""

from prometheus_client import Gauge

from hemastream.runtime.stages.service import Service
from hemastream.runtime.stages.stage import Stage, Timer
from hemastream_services.common.resources import Resources
from hemastream_services.tile_qc.join import CaseJoin, deadline_of
from hemastream_services.tile_qc.settings import QcSettings
from hemastream_services.tile_qc.state import CaseState

OPEN_CASES = Gauge(
    "hemastream_open_cases", "Cases that are waiting for a tube.", multiprocess_mode="mostrecent"
)


def build(settings: QcSettings, resources: Resources) -> Service:
    join = CaseJoin(settings, resources)
    timer = Timer(deadline_of, OPEN_CASES)
    stage = Stage(join.handle, CaseState, timer, batch_size=16, prepare=join.with_chunks_stored)
    return Service({"tile-qc": stage})
