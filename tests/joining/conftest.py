import pytest

from hemastream.flow.simulation import simulate_cohort
from hemastream.flow.training import train
from hemastream_services.common.resources import Resources


@pytest.fixture(scope="session")
def model():
    return train(simulate_cohort(36, 1, events=1000, mix={"normal": 1, "CLL": 1}))


@pytest.fixture(scope="module")
def resources(model, tmp_path_factory):
    resources = Resources.open("tile-qc", tmp_path_factory.mktemp("joining"))
    resources.models.use(resources.models.add(model, "flow", "small"))
    return resources
