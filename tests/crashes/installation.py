"""A graphsvc home with its own service and Neo4j, and import processes that a test can observe and interrupt."""

import subprocess
import sys
import uuid
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import neo4j
import psutil

from graphsvc.client import Client
from graphsvc.client.access import connect
from graphsvc.config.processes import Daemon
from graphsvc.config.settings import Settings
from graphsvc.neo4j_server import ManagedNeo4j
from tests.support.command_line import CommandLine
from tests.support.graph import read_graph

PID_FILES = {"service": "service.pid", "neo4j": "neo4j/server.pid"}


class Installation:
    def __init__(self, directory):
        self.cli = CommandLine(directory)
        self._settings = replace(Settings.from_environment(), home=self.cli.home)

    def start(self):
        self.cli.get_output("up", "--no-import")

    def get_url(self):
        return self._settings.address_file.read_text()

    def get_daemon(self, name):
        return Daemon(self.cli.home / PID_FILES[name])

    def find_consolidation_workers(self):
        workers = []
        for child in psutil.Process(self.get_daemon("service").pid).children():
            with suppress(psutil.Error):
                workers += [child] if "--multiprocessing-fork" in child.cmdline() else []
        return workers

    def create_tenant(self):
        name = uuid.uuid4().hex
        with connect(self._settings) as client:
            return Tenant(self, name, client.create_token(name, "OWNER"))

    def open_driver(self):
        access = ManagedNeo4j(self._settings).get_access_if_ready()
        return neo4j.GraphDatabase.driver(access.uri, auth=(access.user, access.password), telemetry_disabled=True)


@contextmanager
def run_installation(directory):
    installation = Installation(directory)
    try:
        installation.start()
        yield installation
    finally:
        installation.cli.get_output("down")


class Tenant:
    def __init__(self, installation, name, token):
        self.name = name
        self._installation = installation
        self._token = token

    def create_client(self):
        return Client(self._installation.get_url(), self._token)

    def start_import(self, directories):
        return ImportProcess(self._installation.cli.environment | {"GRAPHSVC_TOKEN": self._token}, directories)

    def import_fully(self, directories):
        importer = self.start_import(directories)
        assert importer.finish() == 0, importer.stderr

    def find_importer_processes(self):
        """Return the importers and their workers, identified by this tenant's token in their environment."""
        processes = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("GRAPHSVC_TOKEN") == self._token:
                    processes.append(process)
        return processes

    def count_derivations(self, driver):
        query = "MATCH (tenant:Tenant {name: $name}) RETURN tenant.derivations"
        return driver.execute_query(query, name=self.name).records[0][0]

    def read_turns_by_session(self):
        query = """
            MATCH (session:Session {tenant: $name}), (turn:Turn {tenant: $name, session: session.id})
            RETURN session.id, collect(turn.digest)
        """
        with self._installation.open_driver() as driver:
            return {session: set(turns) for session, turns in driver.execute_query(query, name=self.name).records}

    def read_graph(self):
        """Return nodes, edges and the top clusters' names. Clusters inherit ids, so those depend on the batching."""
        query = """
            MATCH (cluster:Cluster {tenant: $name})
            RETURN cluster.name ORDER BY COUNT { (cluster)<-[:INSTANCE_OF]-() } DESC, cluster.name LIMIT 3
        """
        with self._installation.open_driver() as driver:
            top_names = [name for (name,) in driver.execute_query(query, name=self.name).records]
            return *read_graph(driver, self.name, ("Cluster", "Trace", "Candidate", "CachedValue")), top_names


class ImportProcess:
    def __init__(self, environment, directories):
        command = [sys.executable, Path(__file__).with_name("reporting_importer.py"), "import", *directories]
        self.process = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.acknowledged_ids = set()
        self.stderr = ""

    def read_acknowledgements(self, batch_count=None):
        """Block until `batch_count` more batches are acknowledged, or until all are if it is None."""
        while batch_count != 0 and (line := self.process.stdout.readline()) not in ("", "consolidating\n"):
            if line.startswith("stored"):
                self.acknowledged_ids.update(line.split()[1:])
                batch_count = batch_count and batch_count - 1

    def has_exited(self):
        return self.process.poll() is not None

    def finish(self):
        """Wait for the process to exit, and return its exit status."""
        with self.process:
            self.read_acknowledgements()
            self.process.stdout.read()
            self.stderr = self.process.stderr.read()
        return self.process.returncode


def assert_no_acknowledged_session_is_lost(tenant, importer, baseline):
    """Every acknowledged session is stored, and every stored session has all of its turns."""
    stored_turns = tenant.read_turns_by_session()
    assert importer.acknowledged_ids <= set(stored_turns)
    assert stored_turns == {session: baseline.turns[session] for session in stored_turns}


def run_baseline_import(installation, history):
    """Import `history` into a new tenant without interruption, and return its graph and turns.

    Sessions record the home's machine id, so a baseline is valid only for the same `installation`.
    """
    tenant = installation.create_tenant()
    tenant.import_fully(history)
    graph, turns = tenant.read_graph(), tenant.read_turns_by_session()
    assert {"Session", "Turn", "Episode", "Pitfall"} <= {label for labels, _ in graph[0] for label in labels}
    assert len(graph[2]) == 3
    assert set(turns) == {file.stem for directory in history for file in directory.iterdir()}
    return SimpleNamespace(graph=graph, turns=turns)
