"""Chooses the managed server's Bolt and HTTP ports, and verifies that it owns the port that a client connects to."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from graphsvc.config.files import write_private_file
from graphsvc.config.processes import LOOPBACK, Daemon, find_free_port
from graphsvc.config.settings import Neo4jAccess

if TYPE_CHECKING:
    from neo4j import Address


@dataclass(frozen=True)
class Ports:
    bolt: int
    http: int

    @property
    def bolt_address(self) -> str:
        return f"{LOOPBACK}:{self.bolt}"

    @property
    def http_address(self) -> str:
        return f"{LOOPBACK}:{self.http}"


def load_ports(file: Path) -> Ports | None:
    """Return the ports saved in `file`, or None if it is missing or malformed."""
    try:
        return Ports(**json.loads(file.read_bytes()))
    except FileNotFoundError, ValueError, TypeError:
        return None


def choose_ports(file: Path) -> Ports:
    """Return two distinct free ports, preferring those saved in `file`, and save them there."""
    previous_ports = load_ports(file) or Ports(0, 0)
    ports = Ports(find_free_port(previous_ports.bolt), find_free_port(previous_ports.http))
    while ports.bolt == ports.http:
        ports = Ports(find_free_port(), ports.http)
    write_private_file(file, json.dumps(asdict(ports)))
    return ports


def create_resolver(access: Neo4jAccess) -> Callable[[Address], list[Address]]:
    """Return a `resolver` for the Neo4j driver, which calls it before it opens each connection.

    The resolver raises `ServiceUnavailable` unless the managed server's own process listens on the port, so the
    password never reaches another process that has bound it. An external server is not checked.
    """
    from neo4j.exceptions import ServiceUnavailable

    daemon = Daemon(access.pid_file) if access.pid_file else None

    def resolve_address(address: Address) -> list[Address]:
        if daemon and not daemon.is_listening(address.port_number):
            raise ServiceUnavailable(f"The managed Neo4j is not listening on {address}.")
        return [address]

    return resolve_address
