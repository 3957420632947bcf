"""Holds the state of running agent sessions in memory, with a copy on disk that survives a restart of the service."""

import os
import shutil
import time
from collections import OrderedDict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec

from graphsvc.config.files import create_private_directory
from graphsvc.domain.ids import compute_content_id
from graphsvc.preflight.session_state import SessionState

MAX_SESSIONS = 2000
RETENTION_SECONDS = 7 * 24 * 3600

_encode = msgspec.json.Encoder().encode
_EMPTY_STATE_HASH = hash(_encode(SessionState()))


class _Entry(msgspec.Struct):
    state: SessionState
    path: str | None
    saved_hash: int = _EMPTY_STATE_HASH
    gap_start: float | None = 0.0
    """The time after which events may have been missed. None once the caller of `take_gap_start` has handled that."""
    is_new: bool = True


class SessionStore:
    """An LRU cache with one file for each session in `directory`. If `directory` is None, nothing is saved."""

    def __init__(self, directory: Path | None = None) -> None:
        self._directory = directory
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._delete_expired_files()

    def get_state(self, session_id: str | None) -> SessionState:
        """Return the session's state. Without `session_id`, it is a new one that is not stored."""
        return self._get_entry(session_id).state if session_id else SessionState()

    def take_gap_start(self, session_id: str) -> float | None:
        """Return when an earlier process last saved the session, or 0 if none did. Later calls return None."""
        entry = self._get_entry(session_id)
        gap_start, entry.gap_start = entry.gap_start, None
        return gap_start

    def take_is_new(self, session_id: str) -> bool:
        """Return True at the first call for a session that no earlier process has saved."""
        entry = self._get_entry(session_id)
        is_new, entry.is_new = entry.is_new, False
        return is_new

    def save(self, session_id: str | None) -> None:
        """Write the session's state if it has changed. A write error is ignored, so that a hook is still answered."""
        entry = self._entries.get(session_id or "")
        if not (entry and entry.path and self._directory):
            return
        with suppress(OSError, UnicodeError):
            content = _encode(entry.state)
            if hash(content) == entry.saved_hash:
                return
            try:
                _overwrite_first_line(entry.path, content)
            except FileNotFoundError:
                create_private_directory(self._directory)
                _overwrite_first_line(entry.path, content)
            entry.saved_hash = hash(content)

    def forget(self, root_session_ids: Collection[str]) -> None:
        """Drop these sessions and their subagents, and delete every file. Other sessions are saved when next used."""
        for session_id, entry in list(self._entries.items()):
            entry.saved_hash = _EMPTY_STATE_HASH
            if session_id in root_session_ids or session_id.partition("/")[0] in root_session_ids:
                self._entries.pop(session_id, None)
        if self._directory:
            shutil.rmtree(self._directory, ignore_errors=True)

    def _get_entry(self, session_id: str) -> _Entry:
        entry = self._entries[session_id] = self._entries.get(session_id) or self._load_entry(session_id)
        self._entries.move_to_end(session_id)
        if len(self._entries) > MAX_SESSIONS and (evicted_path := self._entries.popitem(last=False)[1].path):
            with suppress(OSError):
                Path(evicted_path).unlink()
        return entry

    def _load_entry(self, session_id: str) -> _Entry:
        if not self._directory:
            return _Entry(SessionState(), None)
        path = f"{self._directory}/{compute_content_id(ascii(session_id))}.json"
        try:
            with open(path, "rb") as stream:  # noqa: PTH123
                content = stream.readline().rstrip()
                state = msgspec.json.decode(content, type=SessionState)
                return _Entry(state, path, hash(content), os.fstat(stream.fileno()).st_mtime, is_new=False)
        except OSError, ValueError, msgspec.DecodeError:
            return _Entry(SessionState(), path)

    def _delete_expired_files(self) -> None:
        with suppress(OSError):
            for file in self._directory.iterdir() if self._directory else ():
                if file.stat().st_mtime < time.time() - RETENTION_SECONDS:
                    file.unlink()


def _overwrite_first_line(path: str, line: bytes) -> None:
    """Write in place, because a truncation or a rename makes ext4 flush the file while a hook waits."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, line + b"\n")
    finally:
        os.close(descriptor)
