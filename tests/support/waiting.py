import time


def wait_until(condition, seconds=90, pause=0.05):
    """Returns the condition's first true value. The limit only ends a test that would hang."""
    give_up_at = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up_at, "the condition never came true"
        time.sleep(pause)
    return value
