"""Times the console's list pages over HTTP, on a database of simulated results.

python -m benchmarks.console_pages [--admissions N] [--cases N] [--database-url EMPTY_DATABASE]
"""

import argparse
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import islice
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import httpx

from hemastream_schemas.base import Message
from tests.console.harness import Site
from tests.console.messages import NOW, alert, report, score

BATCH = 250
REQUESTS = 20
ALERT_EVERY = 50


def scores(count: int) -> Iterator[Message]:
    for number in range(count):
        yield score(f"SIM-{number:07}", at=NOW - timedelta(minutes=count - number))


def alerts_and_reports(admissions: int, cases: int) -> Iterator[Message]:
    """Half of the alerts are open and no case is reviewed: the most that the pages must count."""
    for number in range(0, admissions, ALERT_EVERY):
        status = "open" if number % (2 * ALERT_EVERY) else "acknowledged"
        yield alert(f"SIM-{number:07}", status=status, at=NOW - timedelta(minutes=number))
    for number in range(cases):
        trust = ("confident", "probable", "challenging")[number % 3]
        at = NOW - timedelta(minutes=number)
        yield report(f"CASE-{number:07}", trust=trust, patient=f"SIM-{number:07}", at=at)


def store_all(site: Site, messages: Iterable[Message]) -> float:
    """Returns this process's CPU seconds in the sink."""
    remaining, spent = iter(messages), 0.0
    while batch := list(islice(remaining, BATCH)):
        started = time.process_time()
        site.store(*batch)
        spent += time.process_time() - started
    return spent


def paths(admissions: int, cases: int) -> list[str]:
    return [
        "/alerts",
        "/alerts?status=acknowledged",
        "/alerts?search=absent",
        "/cases",
        f"/cases?page={cases // 50}",
        "/cases?search=absent",
        "/patients",
        f"/patients?page={admissions // 50}",
        "/patients?search=absent",
        "/api/alerts",
        "/api/reports",
        "/api/admissions",
    ]


def time_page(client: httpx.Client, path: str) -> str:
    wall, started_cpu = [], time.process_time()
    for _ in range(REQUESTS):
        started = time.perf_counter()
        client.get(path).raise_for_status()
        wall.append(1000 * (time.perf_counter() - started))
    cpu = 1000 * (time.process_time() - started_cpu) / REQUESTS
    p95 = quantiles(wall, n=20, method="inclusive")[-1]
    return f"{path:<30}{median(wall):>10.1f}{p95:>10.1f}{cpu:>10.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--admissions", type=int, default=100_000)
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--database-url")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        site = Site(Path(folder), database_url=options.database_url)
        per_score = 1000 * store_all(site, scores(options.admissions)) / options.admissions
        print(f"Storing a score takes {per_score:.3f} ms of CPU.")
        store_all(site, alerts_and_reports(options.admissions, options.cases))
        headers = {"authorization": f"Bearer {site.secret('reader', 'token')}"}
        with (
            site.serving() as url,
            httpx.Client(base_url=url, headers=headers, trust_env=False) as client,
        ):
            print(f"{'ms':<30}{'median':>10}{'p95':>10}{'CPU':>10}")
            for path in paths(options.admissions, options.cases):
                print(time_page(client, path))


if __name__ == "__main__":
    main()
