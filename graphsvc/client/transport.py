"""Sends JSON requests over persistent HTTP connections. Proxy settings are ignored, so no proxy sees a token."""

import http.client
import json
import shutil
from collections import deque
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

from graphsvc.client.identity import verify_peer
from graphsvc.domain.errors import GraphsvcError, InvalidInputError, UnavailableError

_CONNECTION_CLASSES = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
_CONNECT_TIMEOUT_SECONDS = 10


def build_error(code: object, message: str) -> GraphsvcError:
    """Return the domain error for the service's error `code`, or a plain `GraphsvcError` for an unknown code."""
    for error_class in GraphsvcError.__subclasses__():
        if error_class.code == code:
            return error_class(message)
    return GraphsvcError(message)


class Transport:
    """A thread-safe pool of connections to one service. Each request has exclusive use of a connection."""

    def __init__(self, url: str, token: str | None, timeout: float, identity_key_file: Path | None = None) -> None:
        try:
            parts = urlsplit(url)
            self._create_connection = partial(
                _CONNECTION_CLASSES[parts.scheme], parts.netloc, timeout=min(timeout, _CONNECT_TIMEOUT_SECONDS)
            )
            connection = self._create_connection()
        except KeyError, ValueError, http.client.InvalidURL:
            connection = None
        if connection is None or not connection.host:
            raise InvalidInputError(f"{url} is not a service address, such as http://127.0.0.1:8000.")
        if token and not (token.isascii() and token.isprintable()):
            raise InvalidInputError("`token` must contain only printable ASCII characters.")
        self.url = url.rstrip("/")
        self._idle_connections: deque[http.client.HTTPConnection] = deque([connection])
        self._path_prefix = parts.path.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._timeout = timeout
        self._identity_key_file = identity_key_file

    def request(
        self,
        path: str,
        body: bytes | None = None,
        content_type: str = "application/json",
        *,
        allow_empty: bool = False,
    ) -> Any:
        """POST `body` to `path`, or GET it if `body` is None, and return the decoded JSON response.

        With `allow_empty`, an empty response is returned as `{}`.
        """
        try:
            connection = self._idle_connections.pop()
        except IndexError:
            connection = self._create_connection()
        try:
            status, content = self._send_with_reconnect(connection, path, body, content_type)
            self._idle_connections.append(connection)
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise self._build_unavailable_error(error) from None
        return self._parse_response(status, content, allow_empty)

    def stream(self, path: str, *, body: IO[bytes] | None = None, into: IO[bytes] | None = None) -> Any:
        """Upload the file `body` and return the JSON response, or download a gzip response to the file `into`.

        Neither file is held in memory. The request uses a new connection and is never retried.
        """
        with closing(self._create_connection()) as connection:
            try:
                self._connect(connection)
                connection.request("POST" if body else "GET", self._path_prefix + path, body, self._headers)
                response = connection.getresponse()
                if not into or response.status != http.client.OK:
                    return self._parse_response(response.status, response.read(), allow_empty=False)
                if response.getheader("content-type") != "application/gzip":
                    raise self._build_unexpected_response_error(response.status)
                return shutil.copyfileobj(response, into)
            except (ConnectionError, TimeoutError, http.client.HTTPException) as error:
                raise self._build_unavailable_error(error) from None

    def _build_unavailable_error(self, error: Exception) -> UnavailableError:
        cause = getattr(error, "strerror", None) or error
        hint = "" if self.url.startswith("https:") else " `graphsvc up` starts the service."
        return UnavailableError(f"No answer from {self.url} ({cause}).{hint}")

    def _parse_response(self, status: int, content: bytes, allow_empty: bool) -> Any:
        """Decode `content`, and raise the service's error if it holds one. GraphQL `errors` are returned."""
        try:
            payload = {} if allow_empty and not content else json.loads(content)
        except ValueError:
            payload = None
        match payload:
            case {"error": {"code": code, "message": str(message)}}:
                raise build_error(code, message)
            case {"errors": [_, *_]}:
                return payload
            case dict() if status == http.client.OK:
                return payload
        raise self._build_unexpected_response_error(status)

    def _build_unexpected_response_error(self, status: int) -> UnavailableError:
        return UnavailableError(f"{self.url} answered HTTP {status}, not as a working graphsvc service does.")

    def restrict_to_agent_role(self) -> None:
        self._headers["Graphsvc-As-Agent"] = "1"

    def close(self) -> None:
        for connection in list(self._idle_connections):
            connection.close()

    def _send_with_reconnect(
        self, connection: http.client.HTTPConnection, path: str, body: bytes | None, content_type: str
    ) -> tuple[int, bytes]:
        """Return the status and body of the response. If a reused connection fails, reconnect and retry once."""

        def send_request() -> tuple[int, bytes]:
            headers = {**self._headers, "Content-Type": content_type}
            connection.request("GET" if body is None else "POST", self._path_prefix + path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()

        if connection.sock is not None:
            try:
                return send_request()
            except ConnectionError:
                # The server closed the idle connection. Writes are idempotent, so the retry is safe.
                connection.close()
        self._connect(connection)
        return send_request()

    def _connect(self, connection: http.client.HTTPConnection) -> None:
        # Otherwise http.client reopens a closed connection by itself, and would skip `verify_peer`.
        connection.auto_open = 0
        connection.connect()
        if self._identity_key_file:
            verify_peer(connection, self._identity_key_file)
        connection.sock.settimeout(self._timeout)
