"""Thirty minutes of simulated traffic through `hemastream run`, watching memory and disk."""

import sys
import time

import psutil
from hl7.client import MLLPClient

from benchmarks.measuring import flow_model, scratch
from benchmarks.traffic import deliver, hl7_messages, paced, staged_cases, stored
from hemastream.runtime.storage.tables import log
from hemastream_services.console.store.tables import admissions, cases, dead_letters
from tests.deployment.installation import installed
from tests.servers.server import HOST

RESULTS_PER_SECOND = 10
CASES_PER_MINUTE = 10


def one_minute(site, folder, seed):
    staged = staged_cases(folder / "staged", CASES_PER_MINUTE, seed)
    messages = list(hl7_messages(60 * RESULTS_PER_SECOND, seed).values())
    with MLLPClient(HOST, site.mllp_port) as client:
        for number, (_, message) in enumerate(paced(messages, RESULTS_PER_SECOND)):
            assert b"MSA|AA" in client.send_message(message)
            if number % (len(messages) // CASES_PER_MINUTE) == 0:
                deliver(staged.pop(), site.flow_inbox)


def describe(site, data):
    supervisor = psutil.Process(site.processes["run"].pid)
    family = [supervisor, *supervisor.children()]
    sizes = {
        "memory": sum(each.memory_info().rss for each in family),
        "database": (data / "hemastream.db").stat().st_size,
        "journal": (data / "hemastream.db-wal").stat().st_size,
        "events": sum(each.stat().st_size for each in (data / "events").rglob("*")),
    }
    counts = {"admissions": admissions, "cases": cases, "in the log": log, "dead": dead_letters}
    return ", ".join(
        [f"{name} {size / 1e6:.0f} MB" for name, size in sizes.items()]
        + [f"{stored(site, table)} {name}" for name, table in counts.items()]
        + [f"{sum(each.num_fds() for each in family)} open files"]
    )


def main(folder, minutes):
    with installed(folder, flow_model(folder)) as site:
        for minute in range(1, minutes + 1):
            one_minute(site, folder, seed=1000 + minute)
            if minute == 1 or minute % 5 == 0:
                time.sleep(1)
                print(f"Minute {minute}: {describe(site, folder / 'data')}", flush=True)


if __name__ == "__main__":
    with scratch() as folder:
        main(folder, int(sys.argv[1]) if sys.argv[1:] else 30)
