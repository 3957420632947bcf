"""Tells a test's own calls from those of the shared service, which runs in the same process."""

import threading


def is_test_thread():
    """A patched class or module is also used by the service's threads, possibly for an earlier test's tenant."""
    return threading.current_thread() is threading.main_thread()
