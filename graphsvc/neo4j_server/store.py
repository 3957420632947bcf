"""Manages the managed server's data directory and password file, so that a kill at any point is recoverable.

A new store carries an "unfinished" marker, and a new password is not saved, until a query has succeeded with
them. Only a store with that marker is ever deleted automatically.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from graphsvc.config.files import write_private_file
from graphsvc.neo4j_server.layout import Layout


class Store:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def read_password(self) -> str | None:
        """Return the saved password, or None if there is none or the store is missing or unfinished."""
        if self._layout.unfinished_marker.exists() or not self._layout.data.exists():
            return None
        try:
            return self._layout.password_file.read_text(encoding="utf-8", errors="replace").strip() or None
        except FileNotFoundError:
            return None

    def delete_password_file(self) -> None:
        self._layout.password_file.unlink(missing_ok=True)

    def reset_authentication(self) -> None:
        """Delete the password and Neo4j's users, so that a new password can be set. The server must be stopped.

        Users are in the `system` database, so the graph is kept. An unfinished store is deleted entirely.
        """
        data_directory = self._layout.data
        self.delete_password_file()
        if not data_directory.exists():
            write_private_file(self._layout.unfinished_marker, "")
        if self._layout.unfinished_marker.exists():
            _remove_directory(data_directory)
        for relative_path in ("databases/system", "transactions/system", "dbms"):
            _remove_directory(data_directory / relative_path)

    def schedule_replacement(self, data_directory: Path) -> None:
        """Make `data_directory` the store of the next start, with one atomic rename. Both servers must be stopped."""
        data_directory.rename(self._layout.next_data)

    def finish_replacement(self) -> None:
        """Complete a replacement that `schedule_replacement` began, if any. Safe to repeat after a kill."""
        if self._layout.next_data.exists():
            _remove_directory(self._layout.data)
            self._layout.next_data.rename(self._layout.data)

    def discard_staging_home(self) -> None:
        _remove_directory(self._layout.staging_home)

    def mark_initialized(self, password: str) -> None:
        """Remove the "unfinished" marker and save `password`, after a query has succeeded with it."""
        self._layout.unfinished_marker.unlink(missing_ok=True)
        write_private_file(self._layout.password_file, password)


def _remove_directory(directory: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(directory)
