"""One session as the features see it."""

from msgspec import Struct

from graphsvc.domain.episodes import Episode
from graphsvc.domain.sessions import Session


class SessionEpisodes(Struct, frozen=True):
    header: Session
    """The session without its turns."""
    root_id: str
    project: str
    episodes: tuple[Episode, ...]
    """They omit the turns and calls that the session copied from a relative."""
    ended_at: float | None = None
    is_internal: bool = False
    """Whether an agent's client started the session for its own use, as opposed to a user."""

    @property
    def id(self) -> str:
        return self.header.id
