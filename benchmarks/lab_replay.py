"""`labs replay` of a large simulated table: `python -m benchmarks.lab_replay [RESULTS]`."""

import sys
from datetime import UTC, datetime

from benchmarks.measuring import duration, run_measured, scratch
from benchmarks.traffic import REALISTIC_MIX
from hemastream.labs.simulation import simulate_patients, ward_rows, write_patients
from tests.support.command import HEMASTREAM

SEED = 951


def main(folder, results):
    """A result is a row that holds a whole panel. A patient has two or three."""
    patients = simulate_patients(results // 2, SEED, REALISTIC_MIX)
    rows = ward_rows(patients, datetime.now(UTC), SEED)[:results]
    archive = write_patients(rows, folder / "archive.csv")
    del patients, rows
    seconds, megabytes, _ = run_measured(HEMASTREAM, "labs", "replay", archive, "--json")
    print(f"Replay of {results:,} results: {duration(seconds)}, {megabytes:.0f} MB in one process")


if __name__ == "__main__":
    with scratch() as folder:
        main(folder, int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
