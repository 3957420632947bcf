"""Waits for a condition that another thread or process makes true."""

import time


def wait_until(condition, timeout_seconds=60, interval_seconds=0.1):
    """Poll `condition`, and return whether it became true within `timeout_seconds`. Assert the result."""
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(interval_seconds)
    return True
