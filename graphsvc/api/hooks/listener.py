"""Creates the Unix socket and the agent token that local hooks use to reach the service."""

import socket
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress

from msgspec.structs import replace

from graphsvc.config.files import create_private_directory, write_private_file
from graphsvc.config.hook_files import HookFiles
from graphsvc.domain.access import Role
from graphsvc.domain.errors import UnauthenticatedError
from graphsvc.pipeline.service import Service
from graphsvc.pipeline.tokens import OWNER, OWNER_TENANT
from graphsvc.safety.callers import Caller

_AGENT_CALLER = Caller(OWNER_TENANT, Role.AGENT)


@contextmanager
def bind_hook_socket(files: HookFiles) -> Iterator[socket.socket]:
    """Yield a socket that is bound but not listening, so that hooks fail at once until the service is ready.


    This changes the working directory briefly, so call it before starting threads.
    """
    with socket.socket(socket.AF_UNIX) as listener:
        files.socket.unlink(missing_ok=True)
        # A socket path is limited to about 100 bytes, and the absolute path can be longer.
        with chdir(create_private_directory(files.directory)):
            listener.bind(files.socket.name)
        try:
            yield listener
        finally:
            files.socket.unlink(missing_ok=True)


def issue_agent_token(files: HookFiles, service: Service) -> None:
    """Write an agent token to `files`, reusing the stored one if it is still valid."""
    token = _read_valid_token(files, service) or service.tokens.create(OWNER, _AGENT_CALLER, "a server's own hooks")
    # Authenticating caches the token, so that no hook waits for Neo4j.
    service.tokens.authenticate(token)
    write_private_file(files.agent_token, token)
    write_private_file(files.authorization, f"Authorization: Bearer {token}\n")


def _read_valid_token(files: HookFiles, service: Service) -> str | None:
    with suppress(FileNotFoundError, UnauthenticatedError):
        token = files.agent_token.read_text(encoding="utf-8").strip()
        if replace(service.tokens.authenticate(token), token_id="") == _AGENT_CALLER:
            return token
    return None
