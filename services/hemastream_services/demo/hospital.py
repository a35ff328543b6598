"""A simulated hospital, whose instruments drop files into the inboxes."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from hemastream.files import write_atomically
from hemastream.flow.fcs import tube_to_fcs
from hemastream.flow.manifest import LabelledCase
from hemastream.flow.simulation import simulate_cohort
from hemastream.flow.training import train
from hemastream.labs.simulation import (
    COAGULATION,
    SimulatedPatient,
    simulate_patients,
    ward_rows,
    write_patients,
)
from hemastream.model_store import ModelStore
from hemastream.progress import Progress

TRAINING_CASES = 200
EVENTS = 10_000
CASES = 12
PATIENTS = 60
_TRAINING_SEED, _FIRST_SEED = 1, 2


def train_flow_model(models: ModelStore, progress: Progress) -> None:
    if not models.flow_models():
        cohort = simulate_cohort(TRAINING_CASES, _TRAINING_SEED, events=EVENTS)
        models.use(models.add(train(cohort, progress=progress), "flow", "demo"))


def first_pass(inbox: Path) -> None:
    """CASES cases, one of them spoiled, and PATIENTS patients, one still without coagulation."""
    early, complete = simulate_patients(2, _FIRST_SEED + 1, {"APL": 1})
    for analyte in COAGULATION:
        del early[analyte]
    patients = [*simulate_patients(PATIENTS - 2, _FIRST_SEED), early, complete]
    clean = simulate_cohort(CASES - 1, _FIRST_SEED, events=EVENTS)
    spoiled = simulate_cohort(1, _FIRST_SEED + 1, events=EVENTS, spoil="missing_antibody")
    _deliver(inbox, "first-pass", _FIRST_SEED, patients, [*clean, *spoiled])


def next_arrivals(inbox: Path, seed: int) -> None:
    cases = simulate_cohort(20, seed, events=EVENTS)[:1]
    _deliver(inbox, f"arrivals-{seed}", seed, simulate_patients(5, seed), cases)


def _deliver(
    inbox: Path,
    name: str,
    seed: int,
    patients: Sequence[SimulatedPatient],
    cases: Sequence[LabelledCase],
) -> None:
    """Each case is of one of the patients, so that the two meet on a timeline."""
    for case, patient in zip(cases, patients, strict=False):
        keywords = {"CASE NUMBER": case.case_id, "PATIENT ID": str(patient["id"])}
        for number, tube in enumerate(case.read(), start=1):
            path = inbox / "flow" / f"{case.case_id}_tube{number}.fcs"
            write_atomically(path, tube_to_fcs(tube, keywords))
    (inbox / "labs").mkdir(exist_ok=True)
    # Later arrivals are numbered by their seed, so that no two patients share a name.
    first = 1 if seed == _FIRST_SEED else PATIENTS + 100 * seed
    write_patients(
        ward_rows(patients, datetime.now(UTC), seed, first), inbox / "labs" / f"{name}.csv"
    )
