"""Timing, and what the speed benchmarks share."""

import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from hemastream.flow.simulation import simulate_cohort
from hemastream.flow.training import train


def side_by_side(runs, clock=time.perf_counter, **contestants):
    """Median seconds of each. They take turns, so that noise falls on all alike."""
    seconds = {name: [] for name in contestants}
    for _ in range(runs + 1):
        for name, work in contestants.items():
            started = clock()
            work()
            seconds[name].append(clock() - started)
    return {name: median(taken[1:]) for name, taken in seconds.items()}  # The first warms up.


def show(what, ours, peer=None):
    beside = f"; peer {duration(peer)}; {peer / ours:.1f}x" if peer else ""
    print(f"{what}: {duration(ours)}{beside}", flush=True)


def show_latencies(what, seconds):
    typical, worst = np.quantile(seconds, [0.5, 0.99])
    print(f"{what}: p50 {duration(typical)}, p99 {duration(worst)}, n = {len(seconds)}", flush=True)


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def run_measured(*command, check=True, **options):
    """Seconds and peak megabytes of a whole process."""
    with TemporaryDirectory() as folder:
        report, started = Path(folder, "time"), time.perf_counter()
        done = subprocess.run(
            ["time", "--format", "%M", "--output", report, *map(str, command)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )
        seconds = time.perf_counter() - started
        assert not check or done.returncode == 0, done.stderr
        return seconds, int(report.read_text().split()[-1]) / 1000, done.stderr


@contextmanager
def scratch():
    """A temporary folder, which is also where any command looks for its data."""
    with TemporaryDirectory(prefix="hemastream-bench-") as folder:
        os.environ["HEMASTREAM_DATA_DIR"] = f"{folder}/unused"
        yield Path(folder)


def flow_model(folder):
    """A model of the usual size. Returns its folder."""
    train(simulate_cohort(512, seed=901, events=10_000)).save(folder / "model")
    return folder / "model"
