import pytest

from tests.alerts.receivers import Mail, Webhook, receiving


@pytest.fixture
def webhook():
    with receiving(Webhook) as server:
        yield server


@pytest.fixture
def mail():
    with receiving(Mail) as server:
        yield server
