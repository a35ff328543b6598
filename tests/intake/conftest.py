import ssl

import pytest
import trustme

from tests.intake.running import Intake
from tests.servers.server import free_port


@pytest.fixture
def intake(data_dir):
    return Intake(data_dir)


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def authority():
    return trustme.CA()


@pytest.fixture
def certificate(authority, tmp_path):
    path = tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(path)
    return path


@pytest.fixture
def client_tls(authority):
    context = ssl.create_default_context()
    authority.configure_trust(context)
    return context
