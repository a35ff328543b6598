"""Many simulated cases, in memory or as FCS files with a manifest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from hemastream.errors import InputError
from hemastream.flow.fcs import tube_to_fcs
from hemastream.flow.manifest import LabelledCase
from hemastream.flow.simulation.acquisition import Spoil
from hemastream.flow.simulation.additions import Additions, as_additions
from hemastream.flow.simulation.case import Truth, simulate_case, truth_of
from hemastream.flow.simulation.panels import DEFAULT_PANEL, panel_named
from hemastream.flow.tube import Tube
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


@dataclass(frozen=True, kw_only=True)
class SimulatedCase(LabelledCase):
    truth: Callable[[], Truth]
    """What the sample holds, whatever its label says."""


def simulate_cohort(
    cases: int,
    seed: int = 0,
    *,
    events: int = 50_000,
    gain_shift: float = 0.0,
    spoil: Spoil | None = None,
    mix: Mapping[str, float] = MIX,
    panel: str = DEFAULT_PANEL,
    add: Additions = (),
    wrong_labels: float = 0.0,
    screening_only: float = 0.0,
) -> list[SimulatedCase]:
    """Cases in the proportions of `mix`, shuffled. Each is simulated only when it is read.

    Cohorts with different seeds have different patients and different case ids. A share
    `wrong_labels` of the cases is labelled as another diagnosis of the mix, and a share
    `screening_only` of the normal cases has only the first tube.
    """
    rng = np.random.default_rng(seed)
    bounds = np.cumsum(list(mix.values())) / sum(mix.values())
    kinds = rng.permutation(np.searchsorted(bounds, (np.arange(cases) + 0.5) / cases))
    diagnoses = [list(mix)[kind] for kind in kinds]
    seeds = [int(rng.integers(2**63)) for _ in diagnoses]
    labels = _mislabelled(diagnoses, list(mix), wrong_labels, rng)
    normal = [index for index, diagnosis in enumerate(diagnoses) if diagnosis == "normal"]
    screened = set(rng.permutation(normal)[: round(screening_only * len(normal))])
    add, tube_names = as_additions(add), tuple(panel_named(panel).stains)

    def case(index: int) -> SimulatedCase:
        patient = diagnoses[index], seeds[index]
        names = tube_names[:1] if index in screened else tube_names
        simulate = partial(
            simulate_case, *patient,
            events=events, gain_shift=gain_shift, spoil=spoil, panel=panel, add=add,
        )  # fmt: skip
        return SimulatedCase(
            case_id=f"{_ID_PREFIX}{seed}-{index + 1:04}",
            diagnosis=labels[index],
            tube_names=names,
            read=partial(_first_tubes, simulate, len(names)),
            truth=partial(truth_of, *patient, panel=panel, add=add),
        )

    return [case(index) for index in range(cases)]


def _first_tubes(simulate: Callable[[], list[Tube]], count: int) -> list[Tube]:
    return simulate()[:count]


def _mislabelled(
    diagnoses: list[str], choices: list[str], share: float, rng: np.random.Generator
) -> list[str]:
    if share and len(choices) < 2:
        raise InputError("Wrong labels need a cohort of at least two diagnoses.")
    labels = list(diagnoses)
    for index in rng.permutation(len(labels))[: round(share * len(labels))]:
        labels[index] = str(rng.choice([other for other in choices if other != labels[index]]))
    return labels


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
