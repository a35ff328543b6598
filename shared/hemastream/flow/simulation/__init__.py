"""Simulated cases on the three-tube, nine-colour panel of the FlowXAI paper.

For demonstrations, tests and benchmarks. The phenotypes are approximate and no guide to diagnosis.
"""

from hemastream.flow.simulation.acquisition import SPOILS, Spoil, as_spoil, simulate_case
from hemastream.flow.simulation.cohort import MIX, simulate_cohort, write_case, write_cohort
from hemastream.flow.simulation.lymphomas import DIAGNOSES
from hemastream.flow.simulation.panel import TUBE_NAMES

__all__ = [
    "DIAGNOSES",
    "MIX",
    "SPOILS",
    "TUBE_NAMES",
    "Spoil",
    "as_spoil",
    "simulate_case",
    "simulate_cohort",
    "write_case",
    "write_cohort",
]
