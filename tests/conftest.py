import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.availability import unavailable

pytest_plugins = ["tests.servers.fixtures"]

settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def outside_data():
    """The folder of other people's data, which is not part of the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("HEMASTREAM_TEST_DATA", default))
    if not folder.is_dir():
        unavailable("needs the outside data: set HEMASTREAM_TEST_DATA")
    return folder


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    """No test may touch a real data folder."""
    folder = tmp_path / "hemastream-data"
    monkeypatch.setenv("HEMASTREAM_DATA_DIR", str(folder))
    return folder
