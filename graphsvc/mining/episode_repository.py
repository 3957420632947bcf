"""Loads the stored analysis of episodes, so that a session's turns are parsed only once."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from compression import zstd
from importlib.metadata import version
from itertools import batched

from msgspec import msgpack
from msgspec.structs import replace

from graphsvc.analysis.episodes import build_episodes, join_steps
from graphsvc.analysis.sessions import analyze_session
from graphsvc.domain.episodes import Episode
from graphsvc.storage.database import Database, Row
from graphsvc.storage.fact_repository import FactRepository

ANALYZER_VERSION = f"{version('graphsvc')}/{version('genai-prices')}/3"
"""Increment the last part when the result of the analysis changes within one release."""
MAX_CACHED_STEPS = 120_000
EPISODES_PER_READ = 200

_decode_episode = msgpack.Decoder(Episode).decode


def encode_episode(episode: Episode) -> bytes:
    """The root and the project are properties of the session, so changing them rewrites no episode."""
    return zstd.compress(msgpack.encode(replace(episode, root_id="", project="", steps=())), 1)


class EpisodeCache:
    """Holds the most recently used episodes, up to `MAX_CACHED_STEPS` steps and turns.

    A larger history misses the cache on every scan, and needs the memory for its global steps, so it gets a third."""

    def __init__(self) -> None:
        self._episodes: OrderedDict[str, Episode] = OrderedDict()
        self._size, self._capacity = 0, MAX_CACHED_STEPS

    def get(self, episode_id: str) -> Episode | None:
        if episode := self._episodes.get(episode_id):
            self._episodes.move_to_end(episode_id)
        return episode

    def add(self, episodes: Iterable[Episode]) -> None:
        for episode in episodes:
            self._remove(episode.id)
            self._episodes[episode.id] = episode
            self._size += measure_episode(episode)
        if self._size > self._capacity:
            self._capacity = MAX_CACHED_STEPS // 3
        while self._size > self._capacity:
            self._remove(next(iter(self._episodes)))

    def _remove(self, episode_id: str) -> None:
        if episode := self._episodes.pop(episode_id, None):
            self._size -= measure_episode(episode)


class EpisodeRepository:
    """Only consolidation passes a `cache`, because only the holder of the lease knows when it is outdated."""

    def __init__(self, database: Database, tenant: str, cache: EpisodeCache | None = None) -> None:
        self._database, self._tenant, self._cache = database, tenant, cache

    def load_episodes(self, ids: Iterable[str]) -> dict[str, Episode]:
        """Return the episodes with `ids` that exist, by id and in the order of `ids`."""
        episodes = {episode_id: self._cache and self._cache.get(episode_id) for episode_id in ids}
        missing_ids = [episode_id for episode_id, episode in episodes.items() if episode is None]
        for batch in batched(missing_ids, EPISODES_PER_READ, strict=False):
            rows = self._database.read("mining/get_episodes", tenant=self._tenant, ids=list(batch))
            loaded = [_decode_row(row) for row in rows if row["version"] == ANALYZER_VERSION]
            if self._cache:
                self._cache.add(loaded)
            outdated = {row["session"]: row for row in rows if row["version"] != ANALYZER_VERSION}
            loaded += self._analyze_sessions(outdated)
            episodes |= {episode.id: episode for episode in loaded if episode.id in episodes}
        return {episode_id: episode for episode_id, episode in episodes.items() if episode}

    def load_session_episodes(self, session_ids: Iterable[str]) -> dict[str, tuple[Episode, ...]]:
        """Return the episodes of each stored session in `session_ids`, in their order.

        A session that has no analysis of this version yet is analysed from its turns, as if it had copied none.
        """
        rows = self._database.read("mining/list_episode_ids", tenant=self._tenant, ids=list(session_ids))
        analyzed = {row["session"]: row["ids"] for row in rows if row["version"] == ANALYZER_VERSION}
        episodes = self.load_episodes(episode_id for ids in analyzed.values() for episode_id in ids)
        by_session: dict[str, list[Episode]] = {row["session"]: [] for row in rows}
        outdated = {row["session"]: row for row in rows if row["session"] not in analyzed}
        for episode in (*episodes.values(), *self._analyze_sessions(outdated)):
            by_session[episode.session_id].append(episode)
        return {session_id: tuple(session_episodes) for session_id, session_episodes in by_session.items()}

    def _analyze_sessions(self, rows: dict[str, Row]) -> Iterator[Episode]:
        for session in FactRepository(self._database, self._tenant).iter_sessions(list(rows)):
            row = rows[session.id]
            yield from build_episodes(analyze_session(session), row["root_id"], row["project"], frozenset())


def _decode_row(row: Row) -> Episode:
    episode = _decode_episode(zstd.decompress(row["data"]))
    return replace(episode, root_id=row["root_id"], project=row["project"], steps=join_steps(episode.turns))


def measure_episode(episode: Episode) -> int:
    return len(episode.steps) + len(episode.turns)
