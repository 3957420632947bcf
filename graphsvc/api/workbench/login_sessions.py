"""In-memory login sessions for the workbench. A browser holds a random cookie, never the API token."""

import secrets
import time
from dataclasses import dataclass, field, replace

LINK_TTL_SECONDS = 300
SESSION_TTL_SECONDS = 12 * 3600
MAX_FLASH_MESSAGES = 20
MAX_ENTRIES = 10_000


@dataclass
class LoginSession:
    token: str
    name: str | None
    is_read_only: bool
    expires_at: float
    csrf_token: str = field(default_factory=secrets.token_urlsafe)
    flash_messages: list[str] = field(default_factory=list)
    """Shown once, on the next page."""

    def add_flash_message(self, message: str) -> None:
        self.flash_messages = [*self.flash_messages, message][-MAX_FLASH_MESSAGES:]


class LoginSessionStore:
    def __init__(self) -> None:
        self._links: dict[str, LoginSession] = {}
        self._cookies: dict[str, LoginSession] = {}

    def create_link_code(self, token: str, name: str | None, *, is_read_only: bool) -> str:
        """Return a single-use code for a login link. `name` is recorded with the session's decisions."""
        return _store_session(self._links, LoginSession(token, name, is_read_only, time.time() + LINK_TTL_SECONDS))

    def consume_link_code(self, code: str) -> str | None:
        """Exchange `code` for a session cookie. Return None if it is unknown, used or expired."""
        link = _discard_if_expired(self._links.pop(code, None))
        if not link:
            return None
        return _store_session(self._cookies, replace(link, expires_at=time.time() + SESSION_TTL_SECONDS))

    def get_session(self, cookie: str) -> LoginSession | None:
        return _discard_if_expired(self._cookies.get(cookie))

    def end_session(self, cookie: str) -> None:
        self._cookies.pop(cookie, None)


def _discard_if_expired(session: LoginSession | None) -> LoginSession | None:
    return session if session and session.expires_at > time.time() else None


def _store_session(sessions: dict[str, LoginSession], session: LoginSession) -> str:
    """Add `session` under a new random key and return the key. The oldest entry is evicted if `sessions` is full."""
    if len(sessions) >= MAX_ENTRIES:
        del sessions[next(iter(sessions))]
    sessions[secret := secrets.token_urlsafe()] = session
    return secret
