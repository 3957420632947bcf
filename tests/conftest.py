"""Tests run against a real Neo4j and a real service, each test in a tenant of its own."""

import gc
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import neo4j
import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from graphsvc.api.server import GC_THRESHOLDS
from graphsvc.client import Client
from graphsvc.config.settings import Settings
from graphsvc.local.demo.history import ensure_demo_history
from graphsvc.local.importer import import_paths
from graphsvc.local.provenance import Provenance
from graphsvc.neo4j_server import ManagedNeo4j
from graphsvc.storage.database import Database
from tests.support.environment import list_log_location_variables
from tests.support.service import run_service

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
hypothesis_settings.load_profile("seeded")
# As in the service. With the default thresholds, garbage collection takes a tenth of the tests' CPU time.
gc.set_threshold(*GC_THRESHOLDS)

_MARKERS_BY_FIXTURE = {
    "neo4j_access": "neo4j",
    "new_user": "neo4j",
    "chromium": "browser",
}
_DELETE_TENANT_AND_TOKEN_NODES = """
    CALL () { MATCH (tenant:Tenant) WHERE tenant.name IN $names DETACH DELETE tenant }
    CALL () { MATCH (token:Token) WHERE token.tenant IN $names DETACH DELETE token }
"""
# The shared servers trade memory for CPU time. Tests that start a server of their own use the defaults.
_SHARED_SERVER_JAVA_OPTIONS = ("-Xms512m", "-Xmn192m", "-XX:+UseTransparentHugePages")
_GIVEN = Settings.from_environment()
# Under names of its own, so that a developer's GRAPHSVC_NEO4J_URI never has tests write to a real graph.
_OTHER_NEO4J = Settings.from_environment(
    {name.replace("_TEST_", "_"): value for name, value in os.environ.items() if name.startswith("GRAPHSVC_TEST_")}
).neo4j


def pytest_configure(config):
    """Points every test, and every process that one starts, away from the user's own logs and settings."""
    scratch = Path(tempfile.mkdtemp(prefix="graphsvc-tests-"))
    config.add_cleanup(lambda: shutil.rmtree(scratch, ignore_errors=True))
    for name in list_log_location_variables():
        os.environ.pop(name, None)
    for name in list(os.environ):
        if name.startswith(("GRAPHSVC_", "XDG_")) and not name.startswith(("GRAPHSVC_TEST_", "GRAPHSVC_MAVEN_")):
            del os.environ[name]
    # Without cached bytecode, each subprocess would spend seconds on compiling its imports.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["GRAPHSVC_CACHE"] = str(_GIVEN.cache)
    for name in ("HOME", "GRAPHSVC_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_DATA_HOME"):
        (scratch / name).mkdir()
        os.environ[name] = str(scratch / name)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark and order the tests by their fixtures. One that starts a server otherwise needs its own marker."""
    for item in items:
        for fixture_name, marker in _MARKERS_BY_FIXTURE.items():
            if fixture_name in item.fixturenames:
                item.add_marker(marker)
    # A service with models would process the tenants of all earlier tests, and any further service loads them.
    # After those files come the others that need a server, so that the quick ones fill the workers' idle time.
    path_groups = (
        {item.path for item in items if "service_with_models" in item.fixturenames},
        {item.path for item in items if {"run_service", "RunningService"} & vars(item.module).keys()},
        {item.path for item in items if item.get_closest_marker("neo4j")},
    )
    items.sort(key=lambda item: [item.path not in paths for paths in path_groups])


@pytest.fixture(scope="session")
def neo4j_access(tmp_path_factory):
    if _OTHER_NEO4J:
        yield _OTHER_NEO4J
        return
    home = tmp_path_factory.mktemp("neo4j")
    managed = ManagedNeo4j(replace(Settings.from_environment(), home=home, java_options=_SHARED_SERVER_JAVA_OPTIONS))
    try:
        yield managed.ensure_running()
    finally:
        managed.stop()


@pytest.fixture(scope="session")
def service(neo4j_access, tmp_path_factory):
    home = tmp_path_factory.mktemp("service")
    with run_service(replace(Settings.from_environment(), home=home, neo4j=neo4j_access)) as running:
        yield running


@pytest.fixture(autouse=True)
def unregister_tenants_after_test(request):
    """Keeps the shared service from polling and consolidating the tenants of a test that has finished.

    Fixtures of a wider scope are set up before this one, so their tenants are not affected.
    """
    if "service" not in request.fixturenames:
        yield
        return
    service, driver = map(request.getfixturevalue, ("service", "driver"))
    service.generated_tenant_names.clear()
    yield
    driver.execute_query(_DELETE_TENANT_AND_TOKEN_NODES, names=service.generated_tenant_names)


@pytest.fixture
def tenant(service):
    return service.create_tenant()


@pytest.fixture
def reviewer(tenant):
    with Client(tenant.url, tenant.token) as client:
        yield client


@pytest.fixture
def agent(service, tenant):
    with Client(tenant.url, service.create_tenant("AGENT", tenant.name).token) as client:
        yield client


@pytest.fixture(scope="session")
def driver(neo4j_access):
    auth = (neo4j_access.user, neo4j_access.password)
    with neo4j.GraphDatabase.driver(neo4j_access.uri, auth=auth, telemetry_disabled=True) as opened:
        yield opened


@pytest.fixture
def database(neo4j_access, service):
    opened = Database(neo4j_access)
    yield opened
    opened.close()


@pytest.fixture(scope="session")
def demo(service, tmp_path_factory):
    """A tenant that holds the demo history. Tests only read it."""
    tenant = service.create_tenant()
    log_directory = ensure_demo_history(tmp_path_factory.mktemp("demo") / "logs")
    with Client(tenant.url, tenant.token) as client:
        import_paths(client, [log_directory], Provenance("laptop", None))
    return tenant
