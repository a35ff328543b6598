"""A second instance of the console, and a reviewer at each."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count as numbers
from threading import Barrier

import httpx

from hemastream_services.console.store.access import users
from tests.deployment.outcome import drained
from tests.deployment.workload import simulate
from tests.servers.server import HOST, free_port

SECOND = "second console"
PASSWORD = "a long enough password"


@contextmanager
def logged_in(site):
    """Yields a client for each instance, once both have a share of the partitions."""
    port = free_port()
    site.add(SECOND, "service", "console", CONSOLE_PORT=port)
    try:
        site.wait_until_ready()
        seeds = numbers(100)
        while not site.processes[SECOND].total("hemastream_consumed_total"):
            raise_alerts(site, next(seeds), count=2)
        with (
            session(site, "first", f"http://{HOST}:{site.console_port}") as first,
            session(site, "second", f"http://{HOST}:{port}") as second,
        ):
            yield first, second
    finally:
        if SECOND in site.processes:
            site.processes.pop(SECOND).kill()


@contextmanager
def session(site, name, url):
    with site.database.write() as connection:
        users.add_user(connection, name, "reviewer", users.hash_password(PASSWORD), "test")
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        client.post("/login", data={"username": name, "password": PASSWORD})
        client.headers["x-csrf-token"] = client.get("/api/session").json()["csrf"]
        yield client


def raise_alerts(site, seed, count):
    """Returns their ids, once each is stored and paged."""
    everyone = simulate(seed, cases=0, results=20 * count)
    work = everyone.part(0, of=10)  # Those with APL.
    before = site.paged()
    site.drop_files(work)
    drained(site, work)
    return site.paged() - before


def hear(events, kind, subjects):
    """Reads on until each has been named, and returns the position reached."""
    unheard = set(subjects)
    for position, name, data in events:
        unheard -= {data["id"]} if name == kind else set()
        if not unheard:
            return position
    raise AssertionError(f"The stream ended without {unheard}.")


def post_at_once(clients, path, bodies):
    """Returns the status of each answer."""
    together = Barrier(len(clients))

    def post(client, body):
        together.wait()
        return client.post(path, json=body).status_code

    with ThreadPoolExecutor(len(clients)) as pool:
        return list(pool.map(post, clients, bodies))
