"""Simulated cases, by default on the three-tube, nine-colour panel of the FlowXAI paper.

For demonstrations, tests and benchmarks. The phenotypes are approximate and no guide to diagnosis.
"""

from hemastream.flow.simulation.acquisition import SPOILS, Spoil, as_spoil
from hemastream.flow.simulation.additions import ADDITIONS, FAMILIES
from hemastream.flow.simulation.case import Truth, simulate_case, truth_of
from hemastream.flow.simulation.cohort import (
    MIX,
    SimulatedCase,
    simulate_cohort,
    write_case,
    write_cohort,
)
from hemastream.flow.simulation.lymphomas import DIAGNOSES
from hemastream.flow.simulation.panels import DEFAULT_PANEL, PANELS, TUBE_NAMES

__all__ = [
    "ADDITIONS",
    "DEFAULT_PANEL",
    "DIAGNOSES",
    "FAMILIES",
    "MIX",
    "PANELS",
    "SPOILS",
    "TUBE_NAMES",
    "SimulatedCase",
    "Spoil",
    "Truth",
    "as_spoil",
    "simulate_case",
    "simulate_cohort",
    "truth_of",
    "write_case",
    "write_cohort",
]
