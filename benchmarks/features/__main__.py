"""Times features through each interface that has them, on a small and a large simulated input.

python -m benchmarks.features [PART ...] [--seed N] [--scale FRACTION]

The seed is new each time unless it is given. "Growth" is the cost of one item in the large input
over its cost in the small one, so a feature that is worse than linear shows well above 1.
"""

import argparse
import secrets
import signal
import sys
import time

from benchmarks.features import flow, labs, running
from benchmarks.features.comparing import Bench
from benchmarks.measuring import scratch

PARTS = {
    "check": labs.check,
    "history": labs.history,
    "replay": labs.replay,
    "period": labs.period_report,
    "screen": flow.screen,
    "adapt": flow.adapt,
    "gates": flow.gates,
    "pdf": flow.pdf,
    "stream": running.stream,
}


def main(folder):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=10_000 + secrets.randbelow(10**6))
    parser.add_argument("--scale", type=float, default=1, help="shrinks the large inputs")
    given, started = parser.parse_args(), time.perf_counter()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part called {min(unknown)}")
    print(f"Seed {given.seed}")
    bench = Bench(folder, given.seed, given.scale)
    for name in given.parts or PARTS:
        PARTS[name](bench)
    print(f"All this took {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that no process is left behind.
    sys.stdout.reconfigure(line_buffering=True)
    with scratch() as folder:
        main(folder)
