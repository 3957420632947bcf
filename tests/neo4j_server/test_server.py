"""The managed Neo4j, with the real server.

A start takes several seconds, so the tests share one home and one store, and each starts the server only if the failure
that it tests requires a restart.
"""

import os
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit
from urllib.request import urlopen

import psutil
import pytest
from neo4j import GraphDatabase
from neo4j.exceptions import ClientError

from graphsvc.config.processes import Daemon
from graphsvc.config.settings import Settings
from graphsvc.domain.errors import UnavailableError
from graphsvc.neo4j_server import ManagedNeo4j, configuration, ports
from graphsvc.neo4j_server.layout import Layout
from tests.support.polling import wait_until

START_SCRIPT = """
from graphsvc.neo4j_server import ManagedNeo4j
from graphsvc.config.settings import Settings
ManagedNeo4j(Settings.from_environment()).ensure_running()
"""
TELEMETRY_SETTINGS = [
    "dbms.usage_report.enabled",
    "client.allow_telemetry",
    "server.bolt.telemetry.enabled",
    "dbms.fleet_manager.enabled",
    "server.fleet_discovery.enabled",
]


def create_settings(directory):
    """Return settings whose home and cache paths have spaces and non-ASCII characters. The home does not exist."""
    shared_settings = Settings.from_environment()
    shared_settings.cache.mkdir(parents=True, exist_ok=True)
    cache = directory / "caché partagé"
    cache.symlink_to(shared_settings.cache)
    return replace(shared_settings, home=directory / "Zoë's home #1", cache=cache)


def run_query(access, cypher, **parameters):
    with (
        GraphDatabase.driver(access.uri, auth=(access.user, access.password), telemetry_disabled=True) as driver,
        driver.session(database=access.database) as session,
    ):
        return session.run(cypher, parameters).values()


def find_server_processes(layout):
    processes = psutil.process_iter(["cmdline"])
    return [process for process in processes if str(layout.root) in " ".join(process.info["cmdline"] or [])]


def assert_graph_is_kept(access):
    assert run_query(access, "MATCH (n:Kept) RETURN count(n)") == [[1]]


def kill_first_start(settings):
    """Start the server from another process, and kill that process while Neo4j is creating its store."""
    store_file = Layout(settings.home).data / "databases" / "system" / "neostore"
    environment = os.environ | {"GRAPHSVC_HOME": str(settings.home), "GRAPHSVC_CACHE": str(settings.cache)}
    with subprocess.Popen([sys.executable, "-c", START_SCRIPT], env=environment) as launcher:
        # The timeout allows for downloading the jars.
        wait_until(
            lambda: store_file.exists() or launcher.poll() is not None, timeout_seconds=600, interval_seconds=0.01
        )
        launcher.kill()
    assert store_file.exists()


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return create_settings(tmp_path_factory.mktemp("server"))


@pytest.fixture(scope="module")
def layout(settings):
    return Layout(settings.home)


@pytest.fixture(scope="module")
def managed(settings):
    """The shared server, in an environment whose locale and JVM options would break it if it inherited them."""
    managed = ManagedNeo4j(settings)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("LC_ALL", "C")
        monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:+UseG1GC")
        yield managed
        managed.stop()


@pytest.fixture(scope="module")
def first_start(managed, settings, layout):
    """Create the shared store with two concurrent starts, after a killed one, and record what happened."""
    kill_first_start(settings)
    [orphan] = find_server_processes(layout)
    leftover_file = layout.data / "leftover"
    leftover_file.touch()
    progress = []

    def start_server(_):
        return ManagedNeo4j(settings).ensure_running(lambda *update: progress.append(update))

    with ThreadPoolExecutor(2) as pool:
        accesses = list(pool.map(start_server, range(2)))
    run_query(accesses[0], "CREATE (:Kept)")
    return SimpleNamespace(orphan=orphan, leftover_file=leftover_file, accesses=accesses, progress=progress)


@pytest.fixture
def access(managed, first_start):
    """The credentials of the shared server, which is restarted if an earlier test stopped it."""
    return managed.ensure_running()


@pytest.mark.neo4j
class TestSharedServer:
    def test_a_killed_first_start_is_replaced_by_a_new_server_and_store(self, first_start, layout):
        assert first_start.orphan not in find_server_processes(layout)
        assert not first_start.leftover_file.exists()

    def test_concurrent_starts_launch_one_server(self, first_start):
        assert first_start.accesses[0] == first_start.accesses[1]
        assert [done for stage, done, _ in first_start.progress if stage == "Starting Neo4j"] == [0, 1]

    def test_the_server_listens_only_on_loopback(self, access, layout):
        [process] = find_server_processes(layout)
        listeners = [entry for entry in process.net_connections() if entry.status == psutil.CONN_LISTEN]
        assert [listener.laddr.ip.removeprefix("::ffff:") for listener in listeners] == ["127.0.0.1"] * 2

    def test_the_password_is_only_in_a_private_file(self, access, layout):
        [process] = find_server_processes(layout)
        files = [file for file in layout.root.rglob("*") if file.is_file()]
        assert [file for file in files if access.password.encode() in file.read_bytes()] == [layout.password_file]
        assert access.password not in f"{process.cmdline()} {process.environ()}"
        assert [path.stat().st_mode & 0o077 for path in (layout.root, layout.password_file)] == [0, 0]

    def test_telemetry_and_load_csv_are_disabled(self, access, layout):
        values = run_query(access, "SHOW SETTINGS $names YIELD value", names=TELEMETRY_SETTINGS)
        assert values == [["false"]] * len(TELEMETRY_SETTINGS)
        with pytest.raises(ClientError, match="allow_csv_import_from_file_urls"):
            run_query(access, "LOAD CSV FROM $url AS row RETURN row", url=layout.hosts_file.as_uri())

    def test_browser_is_served_and_can_connect_only_to_this_server(self, managed, access):
        url, bolt_address = managed.get_browser_url(), urlsplit(access.uri).netloc
        assert parse_qs(urlsplit(url).query) == {"dbms": [f"bolt://neo4j@{bolt_address}"]}
        with urlopen(url) as page:
            assert b"Neo4j Browser" in page.read()
            policy = page.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'self';")
        assert re.findall(r"\w+://[^\s;]+", policy) == [f"ws://{bolt_address}"]

    @pytest.mark.slow
    def test_a_killed_server_restarts_with_the_same_ports_password_and_graph(self, managed, access, layout):
        browser_url = managed.get_browser_url()
        [process] = find_server_processes(layout)
        process.kill()
        assert wait_until(lambda: not managed.is_running())
        assert layout.pid_file.exists()

        assert managed.ensure_running() == access
        assert managed.get_browser_url() == browser_url
        assert_graph_is_kept(access)

    @pytest.mark.slow
    def test_a_server_of_another_version_is_replaced(self, managed, access, layout):
        pid, argument_file = Daemon(layout.pid_file).pid, layout.server_argument_file
        arguments = argument_file.read_text(encoding="utf-8")
        argument_file.write_text(
            re.sub(r"neo4j-kernel-[\d.]+jar", "neo4j-kernel-5.26.30.jar", arguments), encoding="utf-8"
        )
        assert managed.ensure_running() == access
        assert Daemon(layout.pid_file).pid != pid
        assert_graph_is_kept(access)

    def test_an_authentication_lockout_does_not_cause_a_restart(self, managed, access, layout):
        pid = Daemon(layout.pid_file).pid
        for _ in range(3):
            with pytest.raises(ClientError):
                run_query(replace(access, password="mistyped"), "RETURN 1")
        assert managed.ensure_running() == access
        assert Daemon(layout.pid_file).pid == pid

    @pytest.mark.slow
    def test_a_port_conflict_and_a_wrong_password_file_get_a_new_port_and_password(
        self, managed, access, layout, monkeypatch
    ):
        """The wrong password file is deleted, so the last launch is also the recovery from a lost one."""
        layout.password_file.write_text("not the password")

        with socket.socket() as competing_socket:
            competing_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)

            def choose_ports_and_bind_one(file):
                monkeypatch.setattr("graphsvc.neo4j_server.server.choose_ports", ports.choose_ports)
                chosen_ports = ports.choose_ports(file)
                competing_socket.bind(("127.0.0.1", chosen_ports.bolt))
                competing_socket.listen()
                return chosen_ports

            monkeypatch.setattr("graphsvc.neo4j_server.server.choose_ports", choose_ports_and_bind_one)
            new_access = managed.ensure_running()

        assert new_access.uri != access.uri
        assert new_access.password not in (access.password, "not the password")
        assert_graph_is_kept(new_access)

    @pytest.mark.slow
    def test_the_server_stops_and_a_corrupt_store_is_reported_and_kept(self, managed, access, layout, request):
        assert managed.stop()
        assert find_server_processes(layout) == []
        assert (managed.is_running(), managed.get_browser_url(), managed.stop()) == (False, None, False)

        store_file = layout.data / "databases" / "neo4j" / "neostore"
        original_content = store_file.read_bytes()
        request.addfinalizer(lambda: store_file.write_bytes(original_content))
        store_file.write_bytes(b"x" * 8192)
        with pytest.raises(UnavailableError, match=r"did not start: .*store.*GRAPHSVC_NEO4J_URI"):
            managed.ensure_running()
        assert store_file.read_bytes() == b"x" * 8192
        assert find_server_processes(layout) == []


@pytest.mark.neo4j
def test_an_invalid_setting_is_named_in_the_error(tmp_path, monkeypatch, request):
    monkeypatch.setitem(configuration._LIMIT_SETTINGS, "db.transaction.timeout", "soon")
    managed = ManagedNeo4j(create_settings(tmp_path))
    request.addfinalizer(managed.stop)

    with pytest.raises(UnavailableError, match=r"setting .db\.transaction\.timeout"):
        managed.ensure_running()


def test_a_home_that_cannot_be_created_is_named_in_the_error(tmp_path):
    settings = create_settings(tmp_path)
    settings.home.write_text("a file")

    with pytest.raises(UnavailableError, match=r"File exists.*GRAPHSVC_HOME"):
        ManagedNeo4j(settings).ensure_running()


def test_stopping_an_unused_home_creates_nothing_and_imports_no_heavy_library(tmp_path):
    home = tmp_path / "home"
    script = START_SCRIPT.replace("ensure_running", "stop") + "import sys; print(*sys.modules)"
    environment = os.environ | {"GRAPHSVC_HOME": str(home)}

    modules = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split()

    assert {"neo4j", "jgo", "requests"}.isdisjoint(modules)
    assert not home.exists()
