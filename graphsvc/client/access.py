"""Creates a `Client` from `Settings`: chooses the service's URL and the token, and switches to and from the demo."""

from dataclasses import replace
from pathlib import Path

from graphsvc.client.service import Client
from graphsvc.config.files import write_private_file
from graphsvc.config.hook_files import HookFiles
from graphsvc.config.settings import Settings
from graphsvc.domain.errors import UnauthenticatedError, UnavailableError

DEMO_TENANT = "demo"
DEMO_TOKEN_LABEL = "up --demo"
"""Neo4j Browser opens on the demo while the newest token with this label is valid."""
AGENT_TIMEOUT_SECONDS = 20


def connect(settings: Settings) -> Client:
    """Connect with GRAPHSVC_URL and GRAPHSVC_TOKEN, which default to this home's service and its owner's token.

    While the demo is active, the default token is that of the demo tenant.
    """
    token_file = _get_demo_token_file(settings) if is_demo_active(settings) else settings.owner_token_file
    return _create_client(settings, token_file)


def connect_outside_demo(settings: Settings, timeout: float = Client.TIMEOUT) -> Client:
    """Like `connect`, but never use the demo tenant."""
    return _create_client(settings, settings.owner_token_file, timeout)


def connect_as_agent(settings: Settings | None = None) -> Client:
    """Connect in the agent role, with GRAPHSVC_TOKEN or else this home's agent token.

    The owner's token file is never used as the credential.
    """
    settings = settings or Settings.from_environment()
    if settings.token is None:
        token_file = HookFiles(settings.home).agent_token
        if settings.url:
            raise UnauthenticatedError(f"There is no token for {settings.url}. Set GRAPHSVC_TOKEN to an agent's.")
        if not token_file.exists():
            raise UnavailableError(f"No service has been started in {settings.home}. `graphsvc up` starts it.")
        settings = replace(settings, token=token_file.read_text(encoding="utf-8").strip())
    return connect_outside_demo(settings, AGENT_TIMEOUT_SECONDS).as_agent()


def get_local_service_settings(settings: Settings) -> Settings:
    """Return `settings` without GRAPHSVC_URL and GRAPHSVC_TOKEN, so that they select this home's service."""
    return replace(settings, url=None, token=None)


def is_demo_active(settings: Settings) -> bool:
    return settings.token is None and _get_demo_token_file(settings).exists()


def enter_demo(settings: Settings) -> None:
    """Store a token for the demo tenant, which `connect` uses until `leave_demo`."""
    with connect_outside_demo(settings) as client:
        write_private_file(
            _get_demo_token_file(settings), client.create_token(DEMO_TENANT, "OWNER", label=DEMO_TOKEN_LABEL)
        )


def leave_demo(settings: Settings) -> None:
    """Revoke the tokens that `enter_demo` created."""
    if not _get_demo_token_file(settings).exists():
        return
    with connect_outside_demo(settings) as client:
        for token in client.tokens(tenant=DEMO_TENANT):
            if token["label"] == DEMO_TOKEN_LABEL and not token["revokedAt"]:
                client.revoke_token(token["id"])
    _get_demo_token_file(settings).unlink()


def _create_client(settings: Settings, token_file: Path, timeout: float = Client.TIMEOUT) -> Client:
    """Create a client. The token in `token_file` is only ever sent to this home's own service."""
    local_url = _read_optional_file(settings.address_file)
    url = settings.url or local_url
    if url is None:
        raise UnavailableError(f"No service has been started in {settings.home}. Run `graphsvc up`.")
    token = settings.token or (_read_optional_file(token_file) if url.rstrip("/") == local_url else None)
    if token is None:
        raise UnauthenticatedError(f"There is no token for {url}. Set GRAPHSVC_TOKEN.")
    # After the service stops, any process can take its port.
    needs_proof = settings.url is None or (_has_same_port(url, local_url) and token in _read_home_tokens(settings))
    return Client(url, token, timeout, identity_key_file=settings.identity_key_file if needs_proof else None)


def _has_same_port(url: str, local_url: str | None) -> bool:
    """Compare only the ports of the two URLs, because the loopback address has several host names."""
    return local_url is not None and url.rstrip("/").rpartition(":")[2] == local_url.rpartition(":")[2]


def _read_home_tokens(settings: Settings) -> set[str | None]:
    files = (settings.owner_token_file, HookFiles(settings.home).agent_token, _get_demo_token_file(settings))
    return {_read_optional_file(file) for file in files}


def _get_demo_token_file(settings: Settings) -> Path:
    return settings.home / "demo-token"


def _read_optional_file(file: Path) -> str | None:
    return file.read_text(encoding="utf-8").strip() if file.exists() else None
