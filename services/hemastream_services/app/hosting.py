"""Starts services: all of them on this machine, or one of them on Kafka."""

import os
import shutil
import signal
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from threading import Event

import structlog
from filelock import FileLock, Timeout
from prometheus_client import REGISTRY, CollectorRegistry
from prometheus_client.multiprocess import MultiProcessCollector

from hemastream.errors import InputError
from hemastream.parallel import collect_garbage_less_often
from hemastream.runtime.embedded.freezes import exit_on_deadlock
from hemastream.runtime.embedded.runner import EmbeddedRunner, counting_unread
from hemastream.runtime.embedded.supervisor import supervised
from hemastream.runtime.process.logs import configure_logging
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.serving.health import Heartbeat, read_heartbeats
from hemastream.runtime.serving.host import HALTED, Host, Runner, stop_on_signals
from hemastream.runtime.serving.http import serve_http
from hemastream.runtime.serving.probes import Probes
from hemastream.runtime.stages.bulk import Counting, Pacer
from hemastream.runtime.stages.service import Route
from hemastream.runtime.storage.tables import heartbeats
from hemastream_services.app import metrics
from hemastream_services.app.catalogue import (
    PROCESSES,
    ROUTES,
    SERVICES,
    build_service,
    open_resources,
)
from hemastream_services.app.housekeeping.retention import run_retention
from hemastream_services.app.settings import Settings
from hemastream_services.common.resources import Resources

EMBEDDED_METRICS_PORT = 9400
FULL_DISK_BYTES = 1_000_000
# For the services that take work in: how much bulk may stand before a live message. Each is
# a few batches of the stages that follow, so that they never run dry.
BULK_WINDOWS = {"lab-intake": 1000, "cytometer-export": 64}
# From the `latency-flow` benchmark on Kafka: at 5, flow kept the lab services from keeping up.
FLOW_NICENESS = 19
# A flow process that waits for a processor may hold SQLite's one write lock, which pages need.
FLOW_NICENESS_ON_SQLITE = 5

log = structlog.get_logger()


@contextmanager
def everything_running(settings: Settings) -> Iterator[None]:
    """The services, in several processes, until the block ends or the user interrupts it."""
    configure_logging(settings.log_level)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    resources = open_resources("run", settings)
    stopping = Event()
    with _data_folder_lock(resources):
        with resources.database.write() as connection:
            connection.execute(heartbeats.delete())
        probes = Probes(_shared_registry(resources), SERVICES, partial(_stored_beats, resources))
        _serve_probes(probes, settings, EMBEDDED_METRICS_PORT, stopping)
        runner = EmbeddedRunner(ROUTES)
        processes = {name: partial(_run_process, name, settings, runner) for name in PROCESSES}
        with supervised(processes, partial(_report_death, resources)), suppress(KeyboardInterrupt):
            yield
        stopping.set()


def run_on_kafka(name: str, settings: Settings) -> int:
    """Returns the exit code."""
    from hemastream.runtime.kafka.backlog import counting_backlog
    from hemastream.runtime.kafka.runner import KafkaRunner

    configure_logging(settings.log_level)
    if SERVICES[name].chain == "flow":
        _lower_priority(settings)
    resources = open_resources(name, settings)
    host = Host(resources.database, f"{socket.gethostname()}/{os.getpid()}")
    stop_on_signals(host.stopping)
    probes = Probes(REGISTRY, [name], host.heartbeats)
    _serve_probes(probes, settings, SERVICES[name].metrics_port, host.stopping)
    _start(KafkaRunner(settings.kafka, ROUTES), host, settings, resources)
    _pace_bulk(host, resources, partial(counting_backlog, settings.kafka, resources.outbox))
    collect_garbage_less_often()
    return host.wait()


def _run_process(process: str, settings: Settings, runner: EmbeddedRunner) -> None:
    configure_logging(settings.log_level)
    if all(SERVICES[name].chain == "flow" for name in _services_of(process)):
        _lower_priority(settings)
    try:
        shared = open_resources(process, settings)
        host = Host(shared.database, "embedded")
        stop_on_signals(host.stopping)
        exit_on_deadlock(host)
        for name in _services_of(process):
            resources = replace(shared, service=name, embedded=True)
            _start(runner, host, settings, resources)
            _pace_bulk(host, resources, partial(counting_unread, shared.database))
    except KeyboardInterrupt:
        return
    except (InputError, OSError) as error:  # No input has been read: it is about the settings.
        log.critical("cannot start", process=process, reason=str(error))
        sys.exit(HALTED)
    collect_garbage_less_often()
    sys.exit(host.wait())


def _services_of(process: str) -> list[str]:
    return [name for name, entry in SERVICES.items() if entry.process == process]


def _start(runner: Runner, host: Host, settings: Settings, resources: Resources) -> None:
    resources.outbox.listeners.append(metrics.observe)
    runner.start(host, build_service(settings, resources), resources.outbox)
    if resources.service == "console":  # It holds the results, and so knows what has expired.
        host.start("console", "retention", partial(run_retention, settings, resources))
    log.info("service started", service=resources.service)


def _pace_bulk(
    host: Host, resources: Resources, counting: Callable[[Sequence[Route]], Counting]
) -> None:
    name = resources.service
    if window := BULK_WINDOWS.get(name):
        chain = SERVICES[name].chain
        stages = [
            each for each in ROUTES if SERVICES[each.service].chain == chain and each.consumes
        ]
        pacer = Pacer(resources.outbox, partial(counting, stages), window, resources.bulk_room)
        host.start(name, f"bulk-{name}", pacer.run)


def _lower_priority(settings: Settings) -> None:
    """So that alerts go first. Call it early, since on Linux a thread inherits its priority."""
    # A thread that has the database's write lock should not wait long for the interpreter's.
    sys.setswitchinterval(0.0002)
    if sys.platform != "win32":
        url = settings.database_url.get_secret_value() if settings.database_url else ""
        os.nice(FLOW_NICENESS if url.startswith("postgresql") else FLOW_NICENESS_ON_SQLITE)


def _data_folder_lock(resources: Resources) -> AbstractContextManager[object]:
    try:
        return FileLock(resources.data_dir / "run.lock").acquire(timeout=2)
    except Timeout:
        raise InputError(f"Hemastream is already running on {resources.data_dir}.") from None


def _shared_registry(resources: Resources) -> CollectorRegistry:
    """The processes keep their metrics in files, so that one address can serve them all."""
    folder = resources.data_dir / "metrics"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return registry


def _report_death(resources: Resources, process: str) -> None:
    """It stands until the process is running again."""
    theirs = heartbeats.update().where(
        heartbeats.c.service.in_(_services_of(process)), heartbeats.c.moved_at < datetime.now(UTC)
    )
    with resources.database.write() as connection:
        connection.execute(theirs.values(problem="The process died, and is being started again."))


def _stored_beats(resources: Resources) -> list[Heartbeat]:
    with resources.database.read() as connection:
        beats = read_heartbeats(connection)
    now = datetime.now(UTC)
    if shutil.disk_usage(resources.data_dir).free < FULL_DISK_BYTES:
        # The processes cannot store their heartbeats, and a restart would not help them.
        return [replace(beat, moved_at=now, problem="The disk is full.") for beat in beats]
    return beats


def _serve_probes(probes: Probes, settings: Settings, default_port: int, stopping: Event) -> None:
    host, port = settings.metrics.host, settings.metrics.port or default_port
    Loop("probes", stopping).start(partial(serve_http, app=probes.app(), host=host, port=port))
