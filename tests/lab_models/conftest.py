import pytest

from hemastream.labs import published
from hemastream.labs.model import LabModel


@pytest.fixture(scope="session")
def published_model(outside_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    published.install(folder, outside_data / "aipal" / "upstream")
    return LabModel.load(folder)


@pytest.fixture(scope="session", params=["bundled", "published"])
def either_model(request):
    if request.param == "bundled":
        return LabModel.bundled()
    return request.getfixturevalue("published_model")
