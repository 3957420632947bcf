"""The settings of one installation, read from the GRAPHSVC_* environment variables."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import platformdirs


@dataclass(frozen=True)
class Neo4jAccess:
    """The address and credentials of a Neo4j database."""

    uri: str
    user: str
    password: str = field(repr=False)
    database: str = "neo4j"
    server_directory: Path | None = None
    """The managed server's root directory. None for an external server."""
    pid_file: Path | None = None
    """Identifies the managed server's process, the only one that may receive `password`."""


@dataclass(frozen=True)
class Settings:
    """`home` is the installation's data directory. `cache` holds downloads, and several homes can share it."""

    home: Path
    cache: Path
    url: str | None = None
    token: str | None = field(default=None, repr=False)
    neo4j: Neo4jAccess | None = None
    """An external Neo4j server. None selects the managed one."""
    maven_mirror: str | None = None
    java_options: tuple[str, ...] = ()
    """Options for the managed server's JVM, which override graphsvc's own."""
    embeddings: str | None = None
    spacy_model: str | None = None
    cheap_model: str | None = None
    strong_model: str | None = None
    model_daily_tokens: str | None = None
    model_timeout: str | None = None
    host_names: tuple[str, ...] = ()
    """The values that the service accepts in the `Host` header, besides the loopback names."""

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Settings:
        def get_variable(name: str) -> str | None:
            return environment.get(f"GRAPHSVC_{name}", "").strip() or None

        uri = get_variable("NEO4J_URI")
        password = environment.get("GRAPHSVC_NEO4J_PASSWORD", "")
        access = Neo4jAccess(
            uri or "", get_variable("NEO4J_USER") or "neo4j", password, get_variable("NEO4J_DATABASE") or "neo4j"
        )
        return cls(
            home=Path(get_variable("HOME") or platformdirs.user_data_dir("graphsvc")).expanduser().absolute(),
            cache=Path(get_variable("CACHE") or platformdirs.user_cache_dir("graphsvc")).expanduser().absolute(),
            url=get_variable("URL"),
            token=get_variable("TOKEN"),
            neo4j=access if uri else None,
            maven_mirror=get_variable("MAVEN_MIRROR"),
            java_options=tuple((get_variable("JAVA_OPTIONS") or "").split()),
            embeddings=get_variable("EMBEDDINGS"),
            spacy_model=get_variable("SPACY_MODEL"),
            cheap_model=get_variable("CHEAP_MODEL"),
            strong_model=get_variable("STRONG_MODEL"),
            model_daily_tokens=get_variable("MODEL_DAILY_TOKENS"),
            model_timeout=get_variable("MODEL_TIMEOUT"),
            host_names=tuple((get_variable("HOST_NAMES") or "").lower().replace(",", " ").split()),
        )

    @property
    def owner_token_file(self) -> Path:
        return self.home / "owner-token"

    @property
    def identity_key_file(self) -> Path:
        """Holds the key with which the running service proves that it is this home's."""
        return self.home / "identity-key"

    @property
    def address_file(self) -> Path:
        """Holds the URL of this home's service, which keeps its port from one start to the next where it can."""
        return self.home / "service-url"

    @property
    def service_pid_file(self) -> Path:
        return self.home / "service.pid"

    @property
    def watcher_pid_file(self) -> Path:
        return self.home / "watcher.pid"

    @property
    def sync_pid_file(self) -> Path:
        """Exists from a background `sync` until `down` or `up`, even if that process has died."""
        return self.home / "sync.pid"

    def get_log_file(self, daemon: Literal["service", "watcher", "sync"]) -> Path:
        return self.home / f"{daemon}.log"
