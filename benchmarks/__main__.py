"""Runs the speed benchmarks, each in a fresh process: all of them, or those that are named."""

import os
import subprocess
import sys

BENCHMARKS = (
    "flow_case",
    "flow_training",
    "lab_scoring",
    "commands",
    "streams",
    "features",
    "instances",
    "console_pages",
    "swarm",
    "limits",
)
ONE_CORE = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}

for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n== {name}", flush=True)
    limits = ONE_CORE if name in ("flow_case", "lab_scoring") else {}
    subprocess.run(
        [sys.executable, "-m", f"benchmarks.{name}"], check=True, env=os.environ | limits
    )
