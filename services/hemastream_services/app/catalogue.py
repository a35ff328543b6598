"""The table of services, stages and topics. It drives both runners, topic creation and AsyncAPI."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from hemastream.runtime.stages.service import Route, Service
from hemastream_schemas.topics import (
    DEAD_LETTERS,
    FLOW_DELIVERIES,
    FLOW_DIAGNOSES,
    FLOW_ORDERS,
    FLOW_QC,
    FLOW_REPORTS,
    FLOW_REVIEWS,
    FLOW_TUBES,
    LAB_ALERT_EVENTS,
    LAB_ALERTS,
    LAB_FEEDS,
    LAB_ORDERS,
    LAB_PATIENTS,
    LAB_RESULTS,
    LAB_SCORES,
    NOTIFICATIONS,
    SETTINGS,
)
from hemastream_services.app.settings import Settings
from hemastream_services.common.resources import Resources

if TYPE_CHECKING:
    from hemastream_services.console.laboratory import Laboratory


@dataclass(frozen=True)
class ServiceEntry:
    settings: Callable[[Settings], tuple[object, ...]]
    """What its `build` is given before its resources."""
    chain: Literal["flow", "labs", "console"]
    metrics_port: int
    own_process: str | None = None

    @property
    def process(self) -> str:
        """Under `hemastream run`. Chains share none, so a tube cannot delay or crash an alert."""
        return self.own_process or self.chain


SERVICES = {
    "cytometer-export": ServiceEntry(lambda site: (site.export,), "flow", 9401),
    "tile-qc": ServiceEntry(lambda site: (site.qc,), "flow", 9402),
    # It does half of the chain's work, and one process can use only one core.
    "committee-scorer": ServiceEntry(lambda _: (), "flow", 9403, own_process="committee"),
    "report-composer": ServiceEntry(lambda site: (site.reports,), "flow", 9404),
    # Beside a busy thread, a page's sender waits for the interpreter's lock at every statement.
    "lab-intake": ServiceEntry(lambda site: (site.intake,), "labs", 9405, own_process="intake"),
    "aipal-scorer": ServiceEntry(lambda site: (site.scoring,), "labs", 9406, own_process="aipal"),
    "alert-feed": ServiceEntry(lambda site: (site.alerts,), "labs", 9407),
    "console": ServiceEntry(lambda site: (site.console, laboratory_of(site)), "console", 9408),
}
PROCESSES = tuple(dict.fromkeys(entry.process for entry in SERVICES.values()))

# Stage, service, what it consumes, what it produces. Any stage may also produce dead letters.
ROUTES = (
    Route("cytometer-export", "cytometer-export", (), (FLOW_TUBES,)),
    Route("tile-qc", "tile-qc", (FLOW_TUBES,), (FLOW_QC, FLOW_TUBES)),
    Route("committee-scorer", "committee-scorer", (FLOW_QC,), (FLOW_DIAGNOSES,)),
    Route(
        "report-composer",
        "report-composer",
        (FLOW_DIAGNOSES, FLOW_ORDERS, FLOW_REVIEWS),
        (FLOW_REPORTS,),
    ),
    Route(
        "order-matcher",
        "report-composer",
        (LAB_ORDERS, FLOW_QC),
        (FLOW_ORDERS, LAB_ORDERS, LAB_RESULTS),
    ),
    Route("report-sender", "report-composer", (FLOW_REPORTS,), (FLOW_DELIVERIES,)),
    Route(
        "lab-intake",
        "lab-intake",
        (),
        (LAB_RESULTS, LAB_PATIENTS, LAB_ORDERS, LAB_FEEDS),
        gather_seconds=0.025,
    ),
    Route(
        "aipal-scorer",
        "aipal-scorer",
        (LAB_RESULTS, LAB_PATIENTS),
        (LAB_SCORES, LAB_RESULTS, LAB_ORDERS, SETTINGS),
    ),
    Route(
        "alert-feed",
        "alert-feed",
        (LAB_SCORES, LAB_PATIENTS, LAB_ALERT_EVENTS),
        (LAB_ALERTS, NOTIFICATIONS, SETTINGS, LAB_ALERT_EVENTS),
    ),
    Route("notifier", "alert-feed", (NOTIFICATIONS,), (LAB_ALERT_EVENTS,)),
    Route(
        "console",
        "console",
        (LAB_ALERTS, LAB_SCORES, LAB_FEEDS, FLOW_REPORTS, FLOW_DELIVERIES, SETTINGS, DEAD_LETTERS),
        (LAB_ALERT_EVENTS, FLOW_TUBES, FLOW_REVIEWS),
        gather_seconds=0.05,
    ),
)


def laboratory_of(settings: Settings) -> "Laboratory":
    from hemastream.labs.intake.vocabulary.site import site_for
    from hemastream_services.console.laboratory import Laboratory

    return Laboratory(
        inbox=settings.intake.folder_in(settings.data_dir),
        with_scoring_settings=settings.scoring.applied_to,
        prothrombin=site_for(settings.intake.sites).prothrombin,
        identity=settings.export,
        join_days=settings.qc.join_days,
        screening_tube=settings.qc.screening_tube,
        receivers=tuple(settings.reports.receivers),
        pdf_fonts=settings.reports.pdf_fonts,
        service_names=tuple(SERVICES),
    )


def open_resources(service: str, settings: Settings) -> Resources:
    """For the service itself, or for a command that reads its tables or publishes in its name."""
    database_url = settings.database_url.get_secret_value() if settings.database_url else None
    return Resources.open(service, settings.data_dir, database_url, settings.event_store_url)


def build_service(settings: Settings, resources: Resources) -> Service:
    """A service is imported only by the process that runs it."""
    module = import_module(f"hemastream_services.{resources.service.replace('-', '_')}.service")
    service: Service = module.build(*SERVICES[resources.service].settings(settings), resources)
    return service
