"""Paths of the files in GRAPHSVC_HOME through which agents' hooks reach the service."""

from dataclasses import dataclass
from pathlib import Path

PROBE_EVENT = "GraphsvcProbe"
"""The event that `graphsvc doctor` sends through a hook. It changes nothing, and gets `PROBE_RESPONSE`."""
PROBE_RESPONSE = b'{"systemMessage":"graphsvc"}'


@dataclass(frozen=True)
class HookFiles:
    home: Path

    @property
    def directory(self) -> Path:
        return self.home / "hooks"

    @property
    def socket(self) -> Path:
        """A Unix socket. Unlike a port it never changes, and no other user can bind it while the service is down."""
        return self.directory / "socket"

    @property
    def agent_token(self) -> Path:
        return self.home / "agent-token"

    @property
    def authorization(self) -> Path:
        """Holds the agent token as an HTTP header. curl reads the file, so the token is in no command line."""
        return self.directory / "authorization"

    @property
    def start_script(self) -> Path:
        """A hook script runs this when it gets no response. It exists from `up` or `sync` until `down`."""
        return self.directory / "start.sh"

    @property
    def start_deadline(self) -> Path:
        """Holds the Unix time until which `start_script` assumes that another hook's start is in progress."""
        return self.directory / "starting-until"

    @property
    def probe_deadline(self) -> Path:
        """Holds the Unix time until which a hook that times out starts no further check for a hung service."""
        return self.directory / "probed-until"

    @property
    def start_history(self) -> Path:
        """Exists once a hook has started the service, until the next `up` or `down`."""
        return self.home / "autostart.json"

    @property
    def notice(self) -> Path:
        return self.directory / "notice.json"

    @property
    def shown_notice(self) -> Path:
        return self.directory / "shown-notice.json"

    def get_outage_marker(self, part: str) -> Path:
        """Return the file with a copy of the notice that was queued about the current outage of `part`."""
        return self.directory / f"outage-{part}"
