"""Keeps tests and benchmarks away from the logs of the user who runs them."""

from collections import UserDict

from graphsvc.local.discovery import get_agent_log_directories


class _RecordingEnvironment(UserDict):
    def get(self, key, default=None):
        return self.data.setdefault(key, "/nonexistent")


def list_log_location_variables():
    """Return the name of every environment variable that log discovery reads."""
    environment = _RecordingEnvironment()
    get_agent_log_directories(environment)
    return list(environment)


def remove_log_locations(environment):
    names = list_log_location_variables()
    return {name: value for name, value in environment.items() if name not in names}
