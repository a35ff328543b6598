"""Times one feature at two sizes, and prints how its cost grows."""

import os
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import cached_property
from itertools import count

import httpx

from benchmarks.measuring import duration, flow_model
from tests.console.harness import Site
from tests.support.command import hemastream

SUSPICIOUS_GROWTH = 1.5
"""Above the noise of a single run."""


class Bench:
    def __init__(self, folder, seed, scale):
        self._folder, self._seeds, self._scale = folder, count(seed), scale

    def seed(self):
        """Never the same twice, so that no cache can answer."""
        return next(self._seeds)

    def folder(self):
        folder = self._folder / str(self.seed())
        folder.mkdir()
        return folder

    @cached_property
    def flow_model(self):
        return flow_model(self._folder)

    def compare(self, feature, unit, sizes, measure):
        """`measure(size)` yields each interface with its seconds. Its first run only warms up."""
        small, large = sizes[0], max(2 * sizes[0], round(self._scale * sizes[1]))
        seconds = defaultdict(dict)
        for size in (small, small, large):
            for interface, taken in measure(size):
                seconds[interface][size] = taken
        for interface, taken in seconds.items():
            growth = (taken[large] / large) / (taken[small] / small)
            print(
                f"{feature}, {interface}: {small:,} and {large:,} {unit} in "
                f"{duration(taken[small])} and {duration(taken[large])}; growth {growth:.2f}"
                + (" WORSE THAN LINEAR" if growth > SUSPICIOUS_GROWTH else "")
            )

    @contextmanager
    def console(self):
        """A console on an empty data folder, and a reviewer's client for it."""
        site = Site(self.folder())
        with site.serving() as url, api_client(url, site.secret("reviewer", "token")) as http:
            yield site, http


def api_client(url, token):
    """Any answer but a success raises."""
    return httpx.Client(
        base_url=url,
        headers={"authorization": f"Bearer {token}"},
        event_hooks={"response": [httpx.Response.raise_for_status]},
        trust_env=False,
        timeout=120,
    )


def seconds_of(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def command_seconds(*arguments, data_dir=None):
    """A whole process, which must succeed."""
    folder = {"HEMASTREAM_DATA_DIR": str(data_dir)} if data_dir else {}
    return seconds_of(hemastream, *arguments, env=os.environ | folder)
