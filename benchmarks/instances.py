"""What a second aipal-scorer adds on Kafka and PostgreSQL: throughput, and a quicker takeover."""

import sys
import time
from itertools import count
from statistics import mean, median

import psutil
from sqlalchemy import text

from benchmarks.measuring import duration, scratch
from benchmarks.traffic import REALISTIC_MIX, deliver
from hemastream.labs.simulation import simulate_patients, write_patients
from hemastream.runtime.stages.failure_limits import ONE_AT_A_TIME_SECONDS
from tests.deployment.installation import installed
from tests.deployment.workload import simulate
from tests.servers.kafka import Kafka
from tests.servers.postgres import Postgres
from tests.support.waiting import wait_until

SCORER, SECOND = "aipal-scorer", "second aipal-scorer"
CONSUMED = "hemastream_consumed_total"
FILES, RESULTS_IN_A_FILE = 60, 1_500  # More of either would be held back as bulk.
WINDOW_SECONDS = 5
KILLS, PATIENTS_AFTER_A_KILL = 5, 20
WAITING_ON_A_LOCK = text(
    "SELECT count(*) FROM pg_stat_activity"
    " WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


def throughput(site, folder):
    """The topic is filled first, so that only the scorers, the broker and the database run."""
    stop(site, *site.processes.keys() - {"lab-intake"})
    fill_topic(site, folder)
    stop(site, "lab-intake")
    site.add(SCORER, "service", SCORER)
    before = drain(site)
    site.add(SECOND, "service", SCORER)
    together = drain(site)
    stop(site, SECOND)
    print(f"Two drain {together / mean([before, drain(site)]):.2f} times as fast as one")


def fill_topic(site, folder):
    for number in range(FILES):
        patients = simulate_patients(RESULTS_IN_A_FILE, 2_000 + number, REALISTIC_MIX)
        deliver([write_patients(patients, folder / f"{number}.csv")], site.lab_inbox)
    intake, results = site.processes["lab-intake"], FILES * RESULTS_IN_A_FILE
    site.wait_until(lambda: intake.total("hemastream_lab_results_total") == results)
    site.wait_until(lambda: not intake.total("hemastream_lag_messages"))


def drain(site):
    """Results a second, once every instance has its share and has got into its stride."""
    scorers = site.processes.values()
    site.wait_until(lambda: all(each.total(CONSUMED) for each in scorers))
    time.sleep(ONE_AT_A_TIME_SECONDS + 1)
    before, started, waits = [each.total(CONSUMED) for each in scorers], time.perf_counter(), []
    psutil.cpu_percent()
    while time.perf_counter() - started < WINDOW_SECONDS:
        with site.database.read() as connection:
            waits.append(connection.scalar(WAITING_ON_A_LOCK))
        time.sleep(0.02)
    done = [each.total(CONSUMED) for each in scorers]
    seconds, busy = time.perf_counter() - started, psutil.cpu_percent()
    rates = [(end - start) / seconds for start, end in zip(before, done, strict=True)]
    print(
        f"{len(rates)} draining: {sum(rates):,.0f} results/s "
        f"({' + '.join(f'{rate:,.0f}' for rate in rates)}); processors {busy:.0f}% busy; "
        f"a lock was awaited in {sum(map(bool, waits))} of {len(waits)} samples",
        flush=True,
    )
    for scorer, so_far in zip(scorers, done, strict=True):  # Or the backlog had run out.
        wait_until(lambda scorer=scorer, so_far=so_far: scorer.total(CONSUMED) > so_far, seconds=5)
    return sum(rates)


def takeover(site, _folder):
    seeds = count(1)
    show("it is started again at once", [until_paged(site, seeds, True) for _ in range(KILLS)])
    site.add(SECOND, "service", SCORER)
    show("a second is standing by", [until_paged(site, seeds, False) for _ in range(KILLS)])


def until_paged(site, seeds, restart):
    """From `kill -9` until every one of some new patients, on all partitions, has been paged."""
    site.wait_until_ready()
    scorers = [each for name, each in site.processes.items() if name in (SCORER, SECOND)]
    while not all(each.total(CONSUMED) for each in scorers):
        page(site, next(seeds))
    time.sleep(ONE_AT_A_TIME_SECONDS)
    killed_at = time.perf_counter()
    site.processes[SCORER].kill()
    if restart:
        site.processes[SCORER].start()
    page(site, next(seeds))
    return time.perf_counter() - killed_at


def page(site, seed):
    with_apl = simulate(seed, cases=0, results=20 * PATIENTS_AFTER_A_KILL).part(0, of=10)
    goal = len(site.paged()) + PATIENTS_AFTER_A_KILL
    assert all(site.accepts(each) for pair in with_apl.results.values() for each in pair)
    wait_until(lambda: len(site.paged()) >= goal)


def show(how, seconds):
    print(
        f"Scorer killed, and {how}: all paged after {duration(median(seconds))}, "
        f"at worst {duration(max(seconds))}, n = {len(seconds)}",
        flush=True,
    )


def stop(site, *names):
    for name in names:
        site.processes.pop(name).stop()


if __name__ == "__main__":
    measurements = {"throughput": throughput, "takeover": takeover}
    with scratch() as folder, Kafka() as kafka, Postgres() as postgres:
        for name in sys.argv[1:] or measurements:
            with installed(folder / name, None, kafka, postgres) as site:
                measurements[name](site, folder / name)
