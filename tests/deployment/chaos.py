"""What the chaos test does to an installation while work arrives.

Each upset calls `send` once, which starts a share of the work on its way.
"""

import signal
import time
from dataclasses import dataclass
from functools import partial
from itertools import count

from hemastream.runtime.serving.health import read_heartbeats
from hemastream_schemas.topics import LAB_RESULTS, LAB_SCORES
from hemastream_services.app.catalogue import SERVICES
from hemastream_services.console.web.responses.rendering import failing_services
from tests.deployment.network import CutOff
from tests.deployment.outcome import drained
from tests.deployment.workload import simulate

WORK_DONE = ("hemastream_consumed_total", "hemastream_published_total")
SHARED_SERVICES = ("tile-qc", "aipal-scorer")
NOTICED_WITHIN_SECONDS = 45
"""Silence shows only when a wait runs out, and the longest is the database's 30 seconds."""

_seeds = count(1_000)


def kill_service(site, send, name):
    _crash(_first_at_work(site, send, name))


def crash_server(site, send, name):
    _first_at_work(site, send, *SHARED_SERVICES)
    _crash(getattr(site, name))


def kill_broker(site, send, leading=None):
    """The leader of a topic's first partition, or else the coordinator. It stays down."""
    cluster = site.kafka
    site.wait_until(cluster.is_in_sync)
    node = cluster.leader_of(site.prefix + leading.name) if leading else cluster.coordinator()
    _first_at_work(site, send, *SHARED_SERVICES)
    node.kill()
    site.wait_until(partial(cluster.has_replaced, node), pause=1)


def freeze_broker(site, send):
    """As when its machine loses power: it ends no connection, and answers none."""
    site.wait_until(site.kafka.is_in_sync)
    node = site.kafka.coordinator()
    _first_at_work(site, send, *SHARED_SERVICES)
    node.process.send_signal(signal.SIGSTOP)
    _check_new_work_is_done(site)
    node.process.send_signal(signal.SIGCONT)


def restore_broker(site, send):
    """Only once the other two have shown that they can carry the work."""
    send()
    _check_new_work_is_done(site)
    site.kafka.start()


def add_instances(site, send):
    send()
    for name in SHARED_SERVICES:
        site.add(f"second {name}", "service", name)
    site.wait_until_ready()


def remove_instances(site, send):
    _first_at_work(site, send, *SHARED_SERVICES)
    for name in SHARED_SERVICES:
        site.processes.pop(f"second {name}").kill()


def cut_off(site, send, cut_offs, seconds, taken_over=False):
    """Each service must show its trouble, and then recover without being started again."""
    site.wait_until_ready()
    pids = {each.service: site.processes[each.service].pid for each in cut_offs}
    _first_at_work(site, partial(send, seconds), *pids)
    with site.network.broken(*cut_offs):
        _watch(site, cut_offs, seconds)
        if taken_over:
            _check_new_work_is_done(site)
    mended_at = time.monotonic()
    site.wait_until_ready()
    print(f"All were ready {time.monotonic() - mended_at:.0f} s after the network was mended")
    assert {name: site.processes[name].pid for name in pids} == pids


def describe(upset):
    upset = partial(upset)
    return f"{upset.func.__name__} {upset.keywords or ''}"


def _first_at_work(site, send, *services):
    """Sends the work, and returns the first instance of these services to show progress."""
    instances = [each for each in site.processes.values() if each.arguments[-1] in services]
    site.wait_until(lambda: all(each.answers("/healthz") for each in instances))
    before = {each: each.total(*WORK_DONE) for each in instances}
    send()
    moved = site.wait_until(
        lambda: [each for each in instances if each.total(*WORK_DONE) not in (None, before[each])],
        pause=0.05,
    )
    return moved[0]


def _crash(process):
    process.kill()
    process.start()


def _check_new_work_is_done(site):
    started, work = time.monotonic(), simulate(next(_seeds), cases=4, results=40)
    site.drop_files(work)
    drained(site, work)
    print(f"New work was done in {time.monotonic() - started:.0f} s")


def _watch(site, cut_offs, seconds):
    """A short cut-off lasts until those that were dropped have noticed. The held ones may not."""
    started, last_green = time.monotonic(), {}
    dropped = [site.processes[each.service] for each in cut_offs if each.manner == "drop"]
    while (elapsed := time.monotonic() - started) < seconds or any(
        each.answers("/readyz") for each in dropped
    ):
        with site.database.read() as connection:
            failing = failing_services(read_heartbeats(connection), SERVICES)
        for each in cut_offs:
            if site.processes[each.service].answers("/readyz"):
                last_green[each, "/readyz"] = elapsed
            # The console is content with one instance that works.
            if each.service not in failing and f"second {each.service}" not in site.processes:
                last_green[each, "the console"] = elapsed
        time.sleep(0.5)
    for (each, where), elapsed in last_green.items():
        print(f"{' '.join(each)}: last green on {where} after {elapsed:.0f} s")
    assert {each: at for each, at in last_green.items() if at > NOTICED_WITHIN_SECONDS} == {}


@dataclass(frozen=True)
class Plan:
    cases: int
    results: int
    upsets: list


def _kills(*names):
    return [partial(kill_service, name=name) for name in names]


def _cut(seconds, *cut_offs, **options):
    return partial(
        cut_off, cut_offs=[CutOff(*each) for each in cut_offs], seconds=seconds, **options
    )


SHORT = Plan(
    cases=30,
    results=600,
    upsets=[
        add_instances,
        _cut(
            4,
            ("aipal-scorer", "brokers", "hold"),
            ("tile-qc", "database", "hold"),
            ("committee-scorer", "brokers", "drop"),
            ("alert-feed", "database", "drop"),
        ),
        *_kills("aipal-scorer", "tile-qc"),
        kill_broker,
        *_kills("lab-intake", "committee-scorer"),
        restore_broker,
        *_kills("alert-feed", "cytometer-export"),
        partial(crash_server, name="postgres"),
        *_kills("console", "report-composer"),
        remove_instances,
    ],
)
FULL = Plan(
    cases=300,
    results=5_000,
    upsets=[
        *_kills(*SERVICES),
        _cut(
            60,
            ("aipal-scorer", "database", "drop"),
            ("alert-feed", "brokers", "hold"),
            ("cytometer-export", "brokers", "drop"),
            ("report-composer", "database", "hold"),
        ),
        kill_broker,
        *_kills("aipal-scorer", "report-composer"),
        restore_broker,
        _cut(
            60,
            ("lab-intake", "brokers", "hold"),
            ("alert-feed", "database", "hold"),
            ("committee-scorer", "brokers", "drop"),
            ("console", "database", "drop"),
        ),
        add_instances,
        _cut(
            60,
            ("aipal-scorer", "brokers", "hold"),
            ("tile-qc", "database", "hold"),
            taken_over=True,
        ),
        partial(kill_broker, leading=LAB_RESULTS),
        *_kills("lab-intake", "tile-qc"),
        restore_broker,
        _cut(
            60,
            ("aipal-scorer", "database", "hold"),
            ("tile-qc", "brokers", "hold"),
            taken_over=True,
        ),
        partial(crash_server, name="postgres"),
        partial(kill_broker, leading=LAB_SCORES),
        restore_broker,
        *_kills(*SERVICES),
        freeze_broker,
        partial(crash_server, name="kafka"),
        remove_instances,
    ],
)
