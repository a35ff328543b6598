import pytest

from hemastream.flow.simulation import simulate_cohort
from hemastream.flow.training import train
from tests.deployment.workload import EVENTS


@pytest.fixture(scope="session")
def model_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("end-to-end") / "model"
    train(simulate_cohort(36, 0, events=EVENTS, mix={"normal": 1, "CLL": 1})).save(folder)
    return folder
