"""Whole commands, start-up included, on simulated input."""

from statistics import median

from benchmarks.measuring import duration, flow_model, run_measured, scratch
from hemastream.flow.simulation import simulate_cohort, write_case, write_cohort
from hemastream.labs.simulation import simulate_patients, write_patients
from tests.support.command import HEMASTREAM

LEUKAEMIAS = {"ALL": 2, "AML": 6, "APL": 2}


def main(folder):
    model = flow_model(folder)
    one_case = write_case(simulate_cohort(1, seed=921)[0], folder / "one")
    cohort = write_cohort(simulate_cohort(100, seed=922), folder / "cohort")
    patient = write_patients(simulate_patients(1, 923, {"APL": 1}), folder / "one.csv")
    site = write_patients(simulate_patients(1000, 924, LEUKAEMIAS), folder / "site.csv")
    out = ("--out", folder / "out")
    commands = {
        "--help": (5, "--help"),
        "labs score, one patient": (5, "labs", "score", patient, "--json"),
        "labs evaluate, 1,000 patients": (1, "labs", "evaluate", site, *out),
        "labs train, 1,000 patients": (1, "labs", "train", site, "--out", folder / "trained"),
        "flow inspect": (3, "flow", "inspect", one_case[0]),
        "flow score, one case": (3, "flow", "score", *one_case, "--model", model, "--json"),
        "flow score, 100 cases": (3, "flow", "score", cohort, "--model", model, "--json"),
        "flow map, 100 cases": (1, "flow", "map", cohort, "--out", folder / "map"),
        "alerts list": (3, "alerts", "list"),
    }
    for what, (runs, *arguments) in commands.items():
        measured = [run_measured(HEMASTREAM, *arguments) for _ in range(runs)]
        seconds, memory = (median(run[column] for run in measured) for column in (0, 1))
        print(f"{what}: {duration(seconds)}, {memory:.0f} MB", flush=True)


if __name__ == "__main__":
    with scratch() as folder:
        main(folder)
