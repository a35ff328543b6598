import pytest

from hemastream.flow.report import report_case
from hemastream.flow.simulation import simulate_case, simulate_cohort
from hemastream.flow.training import train
from hemastream_schemas.base import Patient


@pytest.fixture(scope="session")
def model():
    return train(simulate_cohort(72, 1, events=4000, mix={"normal": 2, "CLL": 1, "MCL": 1}))


@pytest.fixture(scope="session")
def cll_tubes():
    """Kappa-restricted, CD5+ CD23+ and CD20 dim, in 47% of events."""
    return simulate_case("CLL", 2, events=8000)


@pytest.fixture(scope="session")
def cll(model, cll_tubes):
    return report_case(model, cll_tubes, "SIM-001", Patient(id="48213", authority="HOSP"))


@pytest.fixture(scope="session")
def normal(model):
    return report_case(model, simulate_case("normal", 0, events=8000), "SIM-002")
