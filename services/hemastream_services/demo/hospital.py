"""A simulated hospital, whose instruments drop files into the inboxes."""

from pathlib import Path

from hemastream.flow.simulation import simulate_cohort, write_case
from hemastream.flow.training import train
from hemastream.labs.simulation import COAGULATION, simulate_patients, write_patients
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
    clean = simulate_cohort(CASES - 1, _FIRST_SEED, events=EVENTS)
    spoiled = simulate_cohort(1, _FIRST_SEED + 1, events=EVENTS, spoil="missing_antibody")
    for case in (*clean, *spoiled):
        write_case(case, inbox / "flow")
    early, complete = simulate_patients(2, _FIRST_SEED + 1, {"APL": 1})
    for analyte in COAGULATION:
        del early[analyte]
    patients = [*simulate_patients(PATIENTS - 2, _FIRST_SEED), early, complete]
    (inbox / "labs").mkdir(exist_ok=True)
    write_patients(patients, inbox / "labs" / "first-pass.csv")


def next_arrivals(inbox: Path, seed: int) -> None:
    write_case(simulate_cohort(20, seed, events=EVENTS)[0], inbox / "flow")
    write_patients(simulate_patients(5, seed), inbox / "labs" / f"arrivals-{seed}.csv")
