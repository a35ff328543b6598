"""Real processes end to end, on simulated input: embedded, on Kafka, and the Quix Streams peer.

python -m benchmarks.streams                      every row on every set-up
python -m benchmarks.streams latency --on kafka   one row on one
"""

import argparse
import signal
import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks.measuring import scratch
from benchmarks.streams.inputs import Inputs
from benchmarks.streams.rows import ROWS
from benchmarks.streams.setups import SETUPS, Servers

USUAL_SETUPS = ("embedded", "kafka", "quix")


def arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--on", nargs="+", choices=SETUPS, default=USUAL_SETUPS)
    parser.add_argument("--scale", type=float, default=1, help="0.25 is a quarter of the input")
    parser.add_argument("--seed", type=int, default=940)
    parser.add_argument(
        "--keep", type=Path, help="keep the flow model and cases here for next time"
    )
    parser.add_argument(
        "--peer-commits", nargs="+", type=float, help="intervals to try, in seconds"
    )
    given = parser.parse_args()
    if unknown := set(given.rows) - set(ROWS):
        parser.error(f"there is no row called {min(unknown)}")
    return given


def main(folder, given):
    started = time.perf_counter()
    inputs = Inputs(folder, given.keep or folder, given.seed, given.scale)
    chosen = [row for name, row in ROWS.items() if name in (given.rows or ROWS)]
    for row in chosen:
        row.input(inputs)  # Made now, so that making it disturbs no measurement.
    with Servers(folder, inputs, given.peer_commits) as servers:
        for name in given.on:
            print(f"-- {name}")
            rows = [row for row in chosen if name in row.setups]
            with closing(SETUPS[name](servers, rows)) as sites:
                for site, its_rows in sites:
                    for row in its_rows:
                        row.measure(site, row.input(inputs))
    print(f"All this took {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that no server is left behind.
    sys.stdout.reconfigure(line_buffering=True)
    with scratch() as folder:
        main(folder, arguments())
