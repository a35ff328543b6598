import time


def wait_until(condition, seconds=90):
    """Returns the condition's first true value. The limit only ends a test that would hang."""
    give_up_at = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up_at, "the condition never came true"
        time.sleep(0.05)
    return value
