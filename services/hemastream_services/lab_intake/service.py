"""The lab-intake service: one worker for each interface that is switched on."""

from datetime import timedelta
from functools import partial

from hemastream.runtime.process.loops import Worker
from hemastream.runtime.serving.http import serve_http
from hemastream.runtime.stages.service import Service
from hemastream.runtime.watching.folder_watch import FolderWatch
from hemastream.tables.limits import MAX_BYTES
from hemastream_services.common.resources import Resources
from hemastream_services.lab_intake.feeds.statistics import FeedStatistics
from hemastream_services.lab_intake.fhir.endpoint import fhir_app
from hemastream_services.lab_intake.fhir.poller import EVENT_KINDS, FhirPoller
from hemastream_services.lab_intake.files.folder import FolderReader, complete_part
from hemastream_services.lab_intake.mllp.server import MllpServer
from hemastream_services.lab_intake.publisher import IntakePublisher
from hemastream_services.lab_intake.settings import IntakeSettings


def build(settings: IntakeSettings, resources: Resources) -> Service:
    publisher = IntakePublisher.open(resources, settings.sites, store_names=settings.store_names)
    workers: dict[str, Worker] = {"lab-folder": _folder_watch(settings, resources, publisher).run}
    allowed_silence = timedelta(minutes=settings.feed_silence_minutes)
    workers["lab-feeds"] = FeedStatistics(resources.outbox, settings.sites, allowed_silence).run
    if settings.mllp_enabled:
        workers["mllp"] = MllpServer(publisher, settings).run
    poller = FhirPoller(publisher, settings) if settings.poll_url else None
    if settings.fhir_token:
        workers["fhir-endpoint"] = partial(
            serve_http,
            app=fhir_app(publisher, settings.fhir_token.get_secret_value(), poller),
            host=settings.fhir_host,
            port=settings.fhir_port,
            certificate=settings.tls_certificate,
            private_key=settings.tls_private_key,
        )
    if poller:
        workers["fhir-poll"] = poller.run
        for name, kind in _other_searches(settings).items():
            workers[f"fhir-poll-{name}"] = FhirPoller(publisher, settings, kind).run
    return Service(workers=workers)


def _other_searches(settings: IntakeSettings) -> dict[str, str]:
    """The type of resource for each, by its worker's name."""
    searches = {f"{kind.lower()}s": kind for kind in EVENT_KINDS if settings.poll_events}
    if settings.poll_reports:
        searches["reports"] = "DiagnosticReport"
    if settings.poll_orders:
        searches["orders"] = "ServiceRequest"
    return searches


def _folder_watch(
    settings: IntakeSettings, resources: Resources, publisher: IntakePublisher
) -> FolderWatch:
    folder = settings.folder_in(resources.data_dir)
    # A configured folder that is missing may be a share that is down: creating it would hide that.
    if settings.folder is None:
        folder.mkdir(parents=True, exist_ok=True)
    return FolderWatch(
        folder,
        resources.outbox,
        FolderReader(publisher),
        MAX_BYTES,
        settings.quiet_seconds,
        settings.patience_seconds,
        complete_part=complete_part,
        redact=publisher.redacted,
    )
