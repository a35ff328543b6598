"""`labs replay` of a large table: `python -m benchmarks.lab_replay [SHAPE [ROWS]]`.

values   simulated, a row for each value; a patient has two or three panels
panels   the same patients, with a row for each whole panel
stays    a row for each value of the measured stays, which are copied under new ids
"""

import csv
import os
import sys
from datetime import UTC, datetime
from itertools import count, islice
from pathlib import Path

from benchmarks.measuring import duration, run_measured, scratch
from benchmarks.traffic import REALISTIC_MIX, TESTS
from hemastream.labs.simulation import simulate_patients, ward_rows, write_patients
from tests.support.command import HEMASTREAM

SEED = 951
STAYS = Path(os.environ.get("HEMASTREAM_TEST_DATA", "../shared/data"), "stays")


def panels(rows):
    patients = simulate_patients(rows // 2 + 1, SEED, REALISTIC_MIX)
    return ward_rows(patients, datetime.now(UTC), SEED)


def values(rows):
    for panel in panels(rows // len(TESTS) + 1):
        shared = {name: panel[name] for name in ("id", "age", "Ward", "Collected")}
        for name, (code, unit) in TESTS.items():
            yield shared | {"LOINC": code, "Value": panel[name], "Unit": unit}


def stays(_):
    files = sorted(STAYS.glob("*.csv"))
    if not files:
        sys.exit(f"{STAYS} holds no stays.")
    measured = [row for file in files for row in csv.DictReader(file.read_text().splitlines())]
    for copy in count():
        yield from (row | {"Patient ID": f"{row['Patient ID']}-{copy}"} for row in measured)


def main(folder, shape, rows):
    archive = write_patients(list(islice(shape(rows), rows)), folder / "archive.csv")
    seconds, megabytes, _ = run_measured(HEMASTREAM, "labs", "replay", archive, "--json")
    print(f"{rows:,} rows of {shape.__name__}: {duration(seconds)}, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    shapes = {each.__name__: each for each in (values, panels, stays)}
    with scratch() as folder:
        for name in sys.argv[1:2] or shapes:
            main(folder, shapes[name], int(sys.argv[2]) if sys.argv[2:] else 1_000_000)
