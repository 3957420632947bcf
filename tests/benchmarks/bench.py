"""Starts a service for the benchmarks, and times operations against a reference."""

import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import neo4j
import psutil

from graphsvc.config.settings import Settings
from graphsvc.neo4j_server import ManagedNeo4j
from graphsvc.storage.database import Database
from tests.support.environment import remove_log_locations


def measure_seconds(operation):
    start = time.perf_counter()
    operation()
    return time.perf_counter() - start


def measure_resident_bytes(process):
    """Return the memory of `process` and its children."""
    total_bytes = 0
    for member in (process, *process.children()):
        with suppress(psutil.NoSuchProcess):
            total_bytes += member.memory_info().rss
    return total_bytes


def collect_samples(*operations, rounds):
    """Time `operations` in alternation, so that all of them run under the same load and cache state."""
    durations = [[measure_seconds(operation) for operation in operations] for _ in range(rounds + rounds // 2 + 1)]
    return [sorted(column) for column in zip(*durations[-rounds:], strict=True)]


def measure_medians(*operations, rounds):
    return [statistics.median(column) for column in collect_samples(*operations, rounds=rounds)]


def report(name, duration, reference_name, reference):
    ratio = duration / reference
    print(f"{name:<46}{1000 * duration:>10.2f} ms {ratio:>7.2f}x {reference_name} ({1000 * reference:.2f} ms)")


class Bench:
    def __init__(self, scratch, checkout):
        self.scratch = scratch
        homes = {
            name: str(scratch / name)
            for name in ("HOME", "GRAPHSVC_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_DATA_HOME")
        }
        inherited = {
            name: value for name, value in remove_log_locations(os.environ).items() if not name.startswith("GRAPHSVC_")
        }
        self.environment = inherited | homes | {"GRAPHSVC_CACHE": str(Settings.from_environment().cache)}
        if checkout:
            self.environment |= {"PYTHONPATH": str(checkout.resolve()), "PYTHONSAFEPATH": "1"}
        self.settings = Settings.from_environment(self.environment)
        self.tenant = self.token = self.connection = self.database = None

    def run_cli(self, *arguments, owner=False):
        token = {} if owner or not self.token else {"GRAPHSVC_TOKEN": self.token}
        command = [sys.executable, "-m", "graphsvc", *map(str, arguments)]
        return subprocess.run(command, env=self.environment | token, check=True, capture_output=True, text=True).stdout

    def create_tenant(self):
        self.tenant = f"bench-{uuid.uuid4().hex[:8]}"
        self.token = self.run_cli("token", "create", "--tenant", self.tenant, "--role", "reviewer", owner=True).strip()

    def open_driver(self):
        access = ManagedNeo4j(self.settings).ensure_running()
        return neo4j.GraphDatabase.driver(access.uri, auth=(access.user, access.password), telemetry_disabled=True)

    def post(self, path, body, connection=None):
        connection = connection or self.connection
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "Accept": "application/json",
        }
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        content = response.read()
        assert response.status == 200, content
        return content

    def query(self, text, **variables):
        reply = json.loads(self.post("/graphql", json.dumps({"query": text, "variables": variables}).encode()))
        assert "errors" not in reply, reply
        return reply["data"]


@contextmanager
def start_bench(checkout=None):
    """`checkout` is the directory of the code to run, if it is not this one."""
    with tempfile.TemporaryDirectory(prefix="graphsvc-bench-") as scratch:
        bench = Bench(Path(scratch), checkout)
        try:
            bench.run_cli("up", "--no-import")
            bench.connection = http.client.HTTPConnection(urlsplit(bench.settings.address_file.read_text()).netloc)
            with closing(Database(ManagedNeo4j(bench.settings).ensure_running())) as bench.database:
                yield bench
        finally:
            bench.run_cli("down", owner=True)
