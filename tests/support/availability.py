import os

import pytest


def unavailable(reason):
    """Skip for want of data or a server, except in CI, where nothing may skip."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
