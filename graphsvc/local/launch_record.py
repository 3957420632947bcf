"""What `up` or `sync` started in a home, and with which environment, so that it can be started again after a crash."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path

import msgspec

from graphsvc.config.files import write_private_file
from graphsvc.config.settings import Settings

_RECORDED_VARIABLE = re.compile(
    r"GRAPHSVC_.*|(PYTHON|LC_)[A-Z0-9]+|HF_(ENDPOINT|HUB_OFFLINE)|.*_(HOME|DIR|CA_BUNDLE)|OPENCODE_DB"
    r"|(ANTHROPIC|OPENAI|OLLAMA)_BASE_URL|(?i:(https?|all|no)_proxy)"
    r"|HOME|USER|PATH|LANG|TZ|TMPDIR|SSL_CERT_FILE|LD_LIBRARY_PATH|WSL_DISTRO_NAME"
)
_EXCLUDED_VARIABLES = ("GRAPHSVC_URL", "GRAPHSVC_TOKEN", "GRAPHSVC_DAEMON_MARK")
_API_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OLLAMA_API_KEY")


class SyncTarget(msgspec.Struct, frozen=True):
    url: str
    token: str | None
    """None unless the server has confirmed that the token is an agent's."""
    selection_json: str


class WatcherTarget(msgspec.Struct, frozen=True):
    directories: tuple[str, ...]
    environment: dict[str, str]
    """That of the last `up`, which may not have started the service. It selects the files in `directories`."""


class LaunchRecord(msgspec.Struct, frozen=True):
    """A restart uses the recorded `environment` and not the agent's, which a project's settings can change."""

    environment: dict[str, str]
    api_key_digests: dict[str, str] = {}
    watcher: WatcherTarget | None = None
    sync: SyncTarget | None = None

    @classmethod
    def from_environment(cls, environment: Mapping[str, str], sync: SyncTarget | None = None) -> LaunchRecord:
        digests = {name: _compute_digest(environment[name]) for name in _API_KEY_VARIABLES if name in environment}
        return cls(select_variables(environment, is_service=sync is None), digests, sync=sync)

    def build_environment(self, current_environment: Mapping[str, str]) -> dict[str, str]:
        """Return `environment` with the API keys of `current_environment` that are the same as at the launch."""
        return self.environment | {
            name: current_environment[name]
            for name, digest in self.api_key_digests.items()
            if name in current_environment and _compute_digest(current_environment[name]) == digest
        }


class LaunchRecordFile:
    def __init__(self, home: Path) -> None:
        self._file = home / "launch.json"

    def read(self) -> LaunchRecord | None:
        """Return the record, or None if the file is missing or malformed."""
        try:
            return msgspec.convert(json.loads(self._file.read_bytes()), LaunchRecord)
        except FileNotFoundError, ValueError, msgspec.ValidationError:
            return None

    def write(self, record: LaunchRecord) -> None:
        # Unlike msgspec, `json` accepts the surrogates in a path or a variable that is not UTF-8.
        write_private_file(self._file, json.dumps(msgspec.to_builtins(record), indent=2))

    def remove(self) -> None:
        self._file.unlink(missing_ok=True)


def select_variables(environment: Mapping[str, str], *, is_service: bool) -> dict[str, str]:
    """Return the variables of `environment` that affect graphsvc's processes, without tokens and API keys.

    Agents can read the record, so it gets a Neo4j password only if `is_service` and an external server is configured.
    """
    needs_password = is_service and bool(Settings.from_environment(environment).neo4j)
    return {
        name: value
        for name, value in environment.items()
        if _RECORDED_VARIABLE.fullmatch(name)
        and name not in _EXCLUDED_VARIABLES
        and (not name.endswith("_PASSWORD") or (needs_password and name == "GRAPHSVC_NEO4J_PASSWORD"))
    }


def _compute_digest(api_key: str) -> str:
    return hashlib.sha256(ascii(api_key).encode()).hexdigest()
