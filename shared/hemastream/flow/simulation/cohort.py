"""Many simulated cases, in memory or as FCS files with a manifest."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from hemastream.errors import InputError
from hemastream.flow.fcs import tube_to_fcs
from hemastream.flow.manifest import LabelledCase
from hemastream.flow.simulation.acquisition import Spoil, simulate_case
from hemastream.flow.simulation.panel import TUBE_NAMES
from hemastream.progress import Progress, silent
from hemastream.tables import write_csv

_ID_PREFIX = "SIM-"

MIX = {
    "normal": 0.35,
    "CLL": 0.15,
    "MBL": 0.07,
    "PL": 0.03,
    "MZL": 0.09,
    "LPL": 0.08,
    "MCL": 0.08,
    "FL": 0.08,
    "HCL": 0.07,
}
"""Richer in the rare lymphomas than a laboratory's intake, as a training set would be."""


def simulate_cohort(
    cases: int,
    seed: int = 0,
    *,
    events: int = 50_000,
    gain_shift: float = 0.0,
    spoil: Spoil | None = None,
    mix: Mapping[str, float] = MIX,
) -> list[LabelledCase]:
    """Cases in the proportions of `mix`, shuffled. Each is simulated only when it is read.

    Cohorts with different seeds have different patients and different case ids.
    """
    rng = np.random.default_rng(seed)
    bounds = np.cumsum(list(mix.values())) / sum(mix.values())
    kinds = rng.permutation(np.searchsorted(bounds, (np.arange(cases) + 0.5) / cases))
    diagnoses = [list(mix)[kind] for kind in kinds]
    simulate = partial(simulate_case, events=events, gain_shift=gain_shift, spoil=spoil)
    return [
        LabelledCase(
            case_id=f"{_ID_PREFIX}{seed}-{number:04}",
            diagnosis=diagnosis,
            tube_names=TUBE_NAMES,
            read=partial(simulate, diagnosis, int(rng.integers(2**63))),
        )
        for number, diagnosis in enumerate(diagnoses, start=1)
    ]


def write_case(case: LabelledCase, folder: Path) -> list[Path]:
    """One FCS file for each tube, with the case id in its keywords and its name."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{case.case_id}_tube{name}.fcs" for name in case.tube_names]
    for path, tube in zip(paths, case.read(), strict=True):
        path.write_bytes(tube_to_fcs(tube, {"CASE NUMBER": case.case_id}))
    return paths


def write_cohort(cases: Sequence[LabelledCase], folder: Path, progress: Progress = silent) -> Path:
    """Write the cases' files and a manifest, and return the manifest's path."""
    manifest = folder / "manifest.csv"
    if manifest.exists() and _ID_PREFIX.encode() not in manifest.read_bytes():
        raise InputError(
            f"{manifest} lists other cases than simulated ones. Choose another folder."
        )
    rows = []
    for done, case in enumerate(cases, start=1):
        for name, path in zip(case.tube_names, write_case(case, folder), strict=True):
            rows.append((case.case_id, name, path.name, case.diagnosis))
        progress("Simulating cases", done, len(cases))
    with manifest.open("w", newline="", encoding="utf-8") as file:
        write_csv(file, ("case_id", "tube", "file", "diagnosis"), rows)
    return manifest
