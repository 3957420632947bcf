"""Tests the HTTP server's shutdown."""

import socket
import threading

from starlette.responses import PlainTextResponse

from graphsvc.api.context import run_in_thread
from graphsvc.api.server import create_http_server

TIMEOUT_SECONDS = 30


def test_the_shutdown_callback_can_end_a_running_request():
    shutdown_event = threading.Event()

    async def app(scope, receive, send):
        server.should_exit = True
        is_interrupted = await run_in_thread(shutdown_event.wait, TIMEOUT_SECONDS)
        await PlainTextResponse(status_code=503 if is_interrupted else 200)(scope, receive, send)

    server = create_http_server(app, shutdown_event.set)
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()) as client:
        client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        server.run([listener])
        assert client.recv(1024).startswith(b"HTTP/1.1 503")
