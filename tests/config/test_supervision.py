"""The restart policy of `Supervisor`, with a simulated clock and process."""

import pytest

from graphsvc.config.hook_files import HookFiles
from graphsvc.config.notices import NoticeFile
from graphsvc.config.supervision import Supervisor
from graphsvc.domain.errors import UnavailableError


class Simulation:
    def __init__(self, home):
        HookFiles(home).directory.mkdir()
        self.now, self.is_down, self.restart_times, self.messages = 0, True, [], []
        self.restart_process = lambda: True
        self._notices = NoticeFile(HookFiles(home))
        self._supervisor = Supervisor("watcher", lambda: self.is_down, self._restart, self._notices, lambda: self.now)

    def _restart(self):
        self.restart_times.append(self.now)
        return self.restart_process()

    def run(self, seconds):
        for _ in range(seconds):
            self._supervisor.check()
            self.messages += self._notices.take().values()
            self.now += 1


@pytest.fixture
def simulation(tmp_path):
    return Simulation(tmp_path)


def raise_disk_full():
    raise UnavailableError("The disk is full.")


def test_failing_restarts_back_off_to_a_limit_and_are_reported_once(simulation):
    simulation.restart_process = raise_disk_full
    simulation.run(1200)
    assert simulation.restart_times == [0, 2, 6, 14, 30, 62, 126, 254, 510, 810, 1110]
    (message,) = simulation.messages
    assert all(text in message for text in ("watcher", "The disk is full.", "graphsvc doctor"))


def test_a_process_that_runs_only_briefly_keeps_its_backoff(simulation):
    for _ in range(20):
        for simulation.is_down in (True, False):
            simulation.run(1)
    assert simulation.restart_times == [0, 2, 6, 14, 30]
    assert len(simulation.messages) == 1


def test_a_stable_run_resets_the_backoff_and_the_notice(simulation):
    for simulation.is_down in (True, False, True):
        simulation.run(100)
    assert simulation.restart_times[6:9] == [200, 202, 206]
    assert len(simulation.messages) == 2


def test_a_postponed_restart_is_not_a_failure(simulation):
    simulation.restart_process = lambda: False
    simulation.run(20)
    assert (simulation.restart_times, simulation.messages) == (list(range(20)), [])


def test_the_end_of_one_outage_keeps_the_notice_about_another(tmp_path):
    HookFiles(tmp_path).directory.mkdir()
    notices = NoticeFile(HookFiles(tmp_path))
    for part in ("watcher", "neo4j"):
        notices.post(part, f"The {part} process is down.")
    notices.clear("watcher")
    assert "neo4j" in notices.take()["systemMessage"]
