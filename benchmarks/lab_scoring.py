"""Simulated patients through the library and `labs score`, beside the study's own calls."""

import subprocess
from functools import partial

from benchmarks.lab_peer import StudyGate, features_of, values_of
from benchmarks.measuring import scratch, show, side_by_side
from hemastream.labs.model import LabModel
from hemastream.labs.simulation import simulate_patients, write_patients
from hemastream.labs.values import as_matrix
from tests.support.command import HEMASTREAM

SINGLES = 50


def one_at_a_time(model, peer):
    patients = simulate_patients(SINGLES, seed=911)
    values, rows = list(map(values_of, patients)), features_of(patients)
    seconds = side_by_side(
        7,
        score=lambda: [model.score(as_matrix([each])) for each in values],
        assess=lambda: [model.assess(each) for each in values],
        peer=lambda: [peer(row[None]) for row in rows],
    )
    each = {name: total / SINGLES for name, total in seconds.items()}
    show("One patient: model, gate, screen and rules", each["score"], each["peer"])
    show("One patient: with SHAP values and reasons too", each["assess"], each["peer"])


def in_bulk(model, peer, folder):
    for count in (1_000, 10_000, 100_000, 1_000_000):
        patients = simulate_patients(count, seed=912)
        table = write_patients(patients, folder / "patients.csv")
        command = [HEMASTREAM, "labs", "score", table, "--json"]
        seconds = side_by_side(
            1 if count > 100_000 else 3,
            command=partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True),
            library=partial(model.score, as_matrix(list(map(values_of, patients)))),
            peer=partial(peer, features_of(patients)),
        )
        show(f"{count:,} patients, file to JSON", seconds["command"], seconds["peer"])
        show(f"{count:,} patients, library", seconds["library"], seconds["peer"])


if __name__ == "__main__":
    with scratch() as folder:
        one_at_a_time(LabModel.bundled(), StudyGate())
        in_bulk(LabModel.bundled(), StudyGate(), folder)
