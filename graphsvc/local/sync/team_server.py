"""The team's server that this home syncs with, and the file that tells `graphsvc mcp` about it."""

import ipaddress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from graphsvc.client import Client
from graphsvc.config.files import write_private_file
from graphsvc.config.settings import Settings
from graphsvc.domain.errors import ForbiddenError, InvalidInputError, UnavailableError
from graphsvc.local.sync.selection import ProjectSelection


@dataclass(frozen=True)
class TeamServer:
    url: str
    token: str = field(repr=False)

    @classmethod
    def from_settings(cls, settings: Settings) -> TeamServer:
        """Validate the URL and token in `settings`. Plain HTTP is accepted only for a loopback host."""
        if not (settings.url and settings.token):
            raise InvalidInputError(
                "Set GRAPHSVC_URL to your team's server, and GRAPHSVC_TOKEN to an agent's token from there. "
                "For a service on this machine, run `graphsvc up` instead."
            )
        # The constructor rejects a malformed URL or token, and opens no connection.
        Client(settings.url, settings.token).close()
        address = urlsplit(settings.url)
        if address.scheme != "https" and not _is_loopback(address.hostname or ""):
            raise InvalidInputError(
                f"{settings.url} is plain HTTP, which would show your token and sessions to the network. "
                "Nothing was sent. Use https://, or a tunnel that ends on 127.0.0.1."
            )
        return cls(settings.url, settings.token)

    def require_agent_role(self, timeout: float) -> None:
        """Raises `UnavailableError` if the server does not answer, and `InvalidInputError` for another role."""
        with Client(self.url, self.token, timeout) as client:
            role = client.status()["role"]
        if role != "AGENT":
            raise InvalidInputError(
                f"GRAPHSVC_TOKEN has the {role.lower()} role, and sync keeps its token where your agents can read it. "
                "Use an agent's: `graphsvc token create --tenant NAME --role agent` on the server makes one."
            )

    def connect(self, timeout: float) -> Client:
        return Client(self.url, self.token, timeout).as_agent()


class _Record(msgspec.Struct):
    url: str
    token: str | None
    """None until the server has confirmed that the token is an agent's."""
    selection: ProjectSelection | None = ProjectSelection("")
    """None for every project. A record without the field selects none."""


class ServerRecord:
    """The file team-server.json. An agent starts `graphsvc mcp` with no URL or token, so it reads them here."""

    def __init__(self, home: Path) -> None:
        self._file = home / "team-server.json"

    def write(self, server: TeamServer, selection: ProjectSelection | None, *, include_token: bool) -> None:
        record = _Record(server.url, server.token if include_token else None, selection)
        write_private_file(self._file, msgspec.json.encode(record).decode())

    def exists(self) -> bool:
        return self._file.exists()

    def remove(self) -> None:
        self._file.unlink(missing_ok=True)

    def resolve_settings(self, settings: Settings, directory: str | None) -> Settings:
        """The settings for a request about `directory`, if any. A server or token in `settings` takes precedence.

        Raises `ForbiddenError` if the request would go to the team's server and the project is not synced.
        """
        if not self.exists():
            return settings
        record = msgspec.json.decode(self._file.read_bytes(), type=_Record)
        if not (settings.url or settings.token):
            if record.token is None:
                raise UnavailableError(
                    f"{record.url} has not confirmed that the token of `graphsvc sync` is an agent's."
                )
            settings = replace(settings, url=record.url, token=record.token)
        is_team_server = (settings.url or "").rstrip("/") == record.url.rstrip("/")
        if (
            is_team_server
            and directory is not None
            and record.selection
            and not record.selection.includes_directory(directory)
        ):
            raise ForbiddenError("This project is not among those chosen for `graphsvc sync`, so nothing was sent.")
        return settings


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
