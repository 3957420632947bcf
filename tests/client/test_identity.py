"""A home's credentials are sent only to its own service and its own Neo4j server."""

import asyncio
import io
import socket
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from graphsvc.client.access import connect, connect_as_agent
from graphsvc.client.aio import AsyncClient
from graphsvc.config.settings import Settings
from graphsvc.domain.errors import UnavailableError
from graphsvc.neo4j_server.readiness import ProbeResult, run_probe_query
from graphsvc.storage.database import Database
from tests.support.wire import run_tcp_proxy


@pytest.fixture
def settings(service, tenant, tmp_path):
    service.publish_address(tmp_path)
    for name in ("owner-token", "agent-token"):
        (tmp_path / name).write_text(tenant.token)
    return Settings(tmp_path, tmp_path)


def test_no_token_is_sent_to_another_process_even_if_it_forwards_the_challenge(settings, tenant):
    with run_tcp_proxy(tenant.url) as proxy:
        settings.address_file.write_text(proxy.url)
        explicit_settings = replace(settings, url=proxy.url.replace("127.0.0.1", "localhost"), token=tenant.token)
        for send_request in (
            connect(settings).status,
            connect(replace(settings, url=proxy.url)).status,
            connect(explicit_settings).status,
            connect_as_agent(settings).status,
            lambda: connect(settings)._transport.stream("/export", into=io.BytesIO()),
            lambda: asyncio.run(AsyncClient(connect_as_agent(settings)).preflight("ls")),
        ):
            with pytest.raises(UnavailableError, match="not this home's service"):
                send_request()
        assert proxy.sent_bytes.count(b"GET /identity") == 6
        assert tenant.token.encode() not in proxy.sent_bytes


def test_a_long_lived_client_verifies_each_new_connection(settings, tenant):
    key = settings.identity_key_file.read_text()
    with connect(settings) as client:
        assert client.tenant() == tenant.name
        settings.identity_key_file.write_text("the key of another service")
        client._transport._idle_connections[0].sock.shutdown(socket.SHUT_RDWR)
        with pytest.raises(UnavailableError, match="not this home's service"):
            client.tenant()
        settings.identity_key_file.write_text(key)
        assert client.tenant() == tenant.name


def test_the_managed_password_is_not_sent_to_another_process(neo4j_access):
    if neo4j_access.pid_file is None:
        pytest.skip("GRAPHSVC_TEST_NEO4J_URI names a server that is not managed")
    with run_tcp_proxy(neo4j_access.uri) as proxy:
        access = replace(neo4j_access, uri=f"bolt://{urlsplit(proxy.url).netloc}")
        assert run_probe_query(access) is ProbeResult.UNAVAILABLE
        database = Database(access)
        with pytest.raises(UnavailableError):
            database.check_connection()
        database.close()
        assert proxy.sent_bytes == b""
