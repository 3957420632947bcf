"""Paths of the managed server's files in a graphsvc home."""

from pathlib import Path


class Layout:
    def __init__(self, home: Path) -> None:
        self.root = home / "neo4j"
        self.conf = self.root / "conf"
        self.data = self.root / "data"
        self.logs = self.root / "logs"
        self.tmp = self.root / "tmp"
        self.console_log = self.logs / "console.log"
        self.server_log = self.logs / "neo4j.log"
        self.debug_log = self.logs / "debug.log"
        self.hosts_file = self.conf / "hosts"
        self.server_argument_file = self.conf / "server.args"
        self.lock_file = self.root / "start.lock"
        self.password_file = self.root / "password"
        self.pid_file = self.root / "server.pid"
        self.ports_file = self.root / "ports.json"
        # Exists until a new store has answered its first query.
        self.unfinished_marker = self.root / "store-is-unfinished"
        # Erasure rewrites the store: the marker requests it, a second server in `staging_home` receives a copy of the
        # graph, and its data directory waits in `next_data` for the next start.
        self.rewrite_marker = self.root / "move-is-due"
        self.staging_home = self.root / "fresh"
        self.next_data = self.root / "data.next"
