import pytest

from hemastream.flow.simulation import simulate_cohort
from tests.deployment.workload import EVENTS


@pytest.fixture(scope="session")
def small_model(real_servers, tmp_path_factory):
    """The folder of a flow model that is quick to train. How right it is does not matter here."""
    from hemastream.flow.training import train

    folder = tmp_path_factory.mktemp("deployment") / "small-model"
    mix = {"normal": 2, "CLL": 1, "MCL": 1}
    train(simulate_cohort(48, seed=0, events=EVENTS, mix=mix)).save(folder)
    return folder
