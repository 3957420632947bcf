"""An inverted index that finds the few stored sessions with which a new session could share a cluster."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from zlib import crc32

from graphsvc.recurrence.outlines import EpisodeOutline
from graphsvc.recurrence.tasks import EmbeddingsByRequest

MAX_KEYS_PER_FIELD = 8
MAX_POSTINGS = 8
MAX_NEIGHBORS_PER_SEARCH = 8
MAX_NEIGHBORS_PER_SESSION = 40


def format_request_key(request_id: str) -> str:
    return f"request:{request_id}"


def list_task_keys(episode: EpisodeOutline, embeddings: EmbeddingsByRequest) -> list[str]:
    """Return the key of the whole request, and a bottom-k sketch of each set of terms by which tasks are compared."""
    features = episode.features
    if not features.request_terms:
        return []
    term_sets = (features.request_terms, features.user_terms, map(str, embeddings.get(episode.request_id, ())))
    sketches = (sorted(terms, key=lambda term: crc32(term.encode()))[:MAX_KEYS_PER_FIELD] for terms in term_sets)
    keys = [f"{index}:{term}" for index, sketch in enumerate(sketches) for term in sketch]
    return [format_request_key(episode.request_id), *keys]


def list_action_keys(episode: EpisodeOutline, settled_actions: Collection[str]) -> list[str]:
    actions = {step.action for sequence in episode.sequences for step in sequence.steps}
    return [f"action:{action}" for action in sorted(actions) if action not in settled_actions]


def add_postings(postings: dict[str, list[str]], session_id: str, keys: Iterable[str]) -> None:
    """Append `session_id` to the list of each of `keys`, which keeps its last `MAX_POSTINGS` items."""
    for key in keys:
        session_ids = postings.setdefault(key, [])
        if session_id not in session_ids:
            session_ids.append(session_id)
            del session_ids[:-MAX_POSTINGS]


def find_neighbor_ids(session_id: str, searches: Iterable[list[str]], postings: Mapping[str, list[str]]) -> set[str]:
    """Return the other sessions that best match each list of keys in `searches`. Rare keys weigh more."""
    neighbor_ids: set[str] = set()
    for keys in searches:
        scores: Counter[str] = Counter()
        for key in keys:
            session_ids = postings.get(key, ())
            scores.update(dict.fromkeys(session_ids, 2 * MAX_POSTINGS - len(session_ids)))
        del scores[session_id]
        neighbor_ids.update(heapq.nlargest(MAX_NEIGHBORS_PER_SEARCH, scores, key=lambda name: (scores[name], name)))
        if len(neighbor_ids) >= MAX_NEIGHBORS_PER_SESSION:
            break
    return neighbor_ids
