"""The liveness, health and readiness routes, and the allowed Host headers."""

from dataclasses import replace

import pytest

from graphsvc.config.settings import Settings
from graphsvc.domain.errors import InvalidInputError, UnavailableError
from graphsvc.storage import migrations
from graphsvc.storage.database import Database
from tests.support.service import run_service


def get_probe_statuses(tenant):
    return [replace(tenant, token="").request(path)[0] for path in ("/live", "/health", "/ready")]


def test_only_liveness_passes_without_neo4j(tenant, monkeypatch):
    def raise_unavailable(self):
        raise UnavailableError("Neo4j does not answer.")

    assert get_probe_statuses(tenant) == [200, 200, 200]
    monkeypatch.setattr(Database, "check_connection", raise_unavailable)
    assert get_probe_statuses(tenant) == [200, 503, 503]


def test_liveness_passes_during_a_store_rewrite(tenant, service):
    """A service that fails this probe counts as hung, and is killed."""
    with service.pause_queries():
        assert replace(tenant, token="").request("/live")[0] == 200


def test_server_older_than_the_graph_schema_is_not_ready(tenant, monkeypatch):
    monkeypatch.setattr(migrations, "LATEST_VERSION", 0)
    assert get_probe_statuses(tenant) == [200, 200, 503]


def run_service_with_host_names(service, home, names):
    parsed_settings = Settings.from_environment({"GRAPHSVC_HOST_NAMES": names})
    return run_service(replace(service.settings, home=home, host_names=parsed_settings.host_names))


def test_server_accepts_only_configured_host_names(service, tmp_path):
    with run_service_with_host_names(service, tmp_path, "Graph.team.test, [fd00::1]") as running:
        request = running.create_tenant().request
        for host in ("graph.team.test", "GRAPH.team.test:8443", "[fd00::1]:7410", "localhost"):
            assert request("/ready", headers={"Host": host, "Origin": f"https://{host}"})[0] == 200
        for host in ("team.test", "graph.team.test.elsewhere.test", "graph.team.test:x", ""):
            assert request("/ready", headers={"Host": host})[0] == 403
            assert request("/hooks/claude", b"{}", {"Host": host})[0] == 403


@pytest.mark.parametrize("name", ["https://graph.team.test", "graph.team.test:443", "*"])
def test_invalid_host_name_setting_is_rejected(service, tmp_path, name):
    with (
        pytest.raises(InvalidInputError, match="GRAPHSVC_HOST_NAMES"),
        run_service_with_host_names(service, tmp_path, name),
    ):
        pass
