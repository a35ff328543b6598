"""Simulated work for a whole laboratory: cytometer files and HL7 results."""

import random
from dataclasses import dataclass, replace

from hemastream.flow.simulation import simulate_cohort
from tests.intake.messages import RECENTLY, obr, obx, oru, pid

EVENTS = 2_000

# LOINC code, unit, and a typical value in health and in APL.
BLOOD_COUNT = [
    ("6690-2", "10*9/L", 7.0, 1.8),
    ("777-3", "10*9/L", 250, 18),
    ("787-2", "fL", 90, 88),
    ("786-4", "g/L", 335, 355),
    ("751-8", "10*9/L", 4.0, 0.4),
    ("731-0", "10*9/L", 1.9, 0.7),
    ("742-7", "10*9/L", 0.5, 0.05),
]
COAGULATION = [("3255-7", "g/L", 3.2, 0.9), ("5894-1", "%", 95, 55), ("2532-0", "U/L", 190, 420)]


@dataclass(frozen=True)
class Workload:
    cases: list
    results: dict
    """Each patient's two messages: the blood count, then coagulation."""
    with_apl: frozenset

    def part(self, number, of):
        results = dict(list(self.results.items())[number::of])
        return replace(self, cases=self.cases[number::of], results=results)


def simulate(seed, cases, results):
    """One patient in ten has APL. Workloads with different seeds share no patient or case."""
    rng = random.Random(seed)
    patients = [f"SIM-{seed}-P{number}" for number in range(results // 2)]
    with_apl = frozenset(patients[::10])
    messages = {patient: _messages(patient, patient in with_apl, rng) for patient in patients}
    return Workload(simulate_cohort(cases, seed, events=EVENTS), messages, with_apl)


def _messages(patient, has_apl, rng):
    def message(panel, tests):
        values = [
            obx(code, round((apl if has_apl else usual) * rng.uniform(0.93, 1.07), 2), unit)
            for code, unit, usual, apl in tests
        ]
        order = f"{patient}-{panel}"
        return oru(
            pid(f"{patient}^^^GENERAL^MR"), obr(order, panel, RECENTLY), *values, control=order
        )

    return [message("CBC", BLOOD_COUNT), message("COAG", COAGULATION)]
