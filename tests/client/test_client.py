import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from graphsvc.client import Client
from graphsvc.domain import errors


@pytest.fixture
def client(tenant):
    with Client(tenant.url, tenant.token) as client:
        yield client


@pytest.fixture
def unused_url():
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound_socket.getsockname()[1]}"


@pytest.fixture
def closing_server():
    """An HTTP/1.1 server that responds with `body` and then closes the connection without `Connection: close`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(server.body), server.body))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_proxy_variables_are_ignored(tenant, unused_url, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, unused_url)
    with Client(tenant.url, tenant.token) as client:
        assert client.status()["tenant"] == tenant.name


def test_failures_arrive_as_domain_errors(client):
    with pytest.raises(errors.ForbiddenError):
        client.create_token("other", "AGENT")
    with pytest.raises(errors.NotFoundError):
        client.cluster("unknown")
    with pytest.raises(errors.GraphsvcError, match="noSuchField"):
        client.query("{ noSuchField }")
    with Client(client.url, "wrong") as unauthenticated_client, pytest.raises(errors.UnauthenticatedError):
        unauthenticated_client.status()


def test_connection_error_names_graphsvc_up(unused_url):
    with Client(unused_url) as client, pytest.raises(errors.UnavailableError, match="graphsvc up"):
        client.health()


def test_client_reconnects_after_the_server_closes_the_connection(closing_server):
    closing_server.body = b'{"status": "ok"}'
    with Client(closing_server.url) as client:
        assert [client.health()["status"] for _ in range(3)] == ["ok"] * 3


def test_non_graphsvc_response_raises_unavailable_error(closing_server):
    closing_server.body = b"<html></html>"
    with (
        Client(closing_server.url) as client,
        pytest.raises(errors.UnavailableError, match="not as a working graphsvc"),
    ):
        client.health()


@pytest.mark.parametrize("url", ["localhost:8000", "ftp://localhost", "http://localhost:port", "http://[", "http://"])
def test_malformed_url_is_rejected(url):
    with pytest.raises(errors.InvalidInputError, match="not a service address"):
        Client(url)
