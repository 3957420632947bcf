"""What each root session ran successfully, and the timelines of that for the triggers and actions that matter.

Few of the features of commands are ever suspected of causing a failure. So a feature gets its timeline only when a
group of failures first subscribes to it. That reads the sessions that have the feature, once.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import batched

import xxhash
from msgspec import Struct

from graphsvc.pitfalls.executions import SessionSummary
from graphsvc.pitfalls.models import Feature, FeatureKind, Scope, Trigger
from graphsvc.pitfalls.state import MiningState, decode_value
from graphsvc.pitfalls.timelines import ANY_SCOPE, Entry, Posting, create_entry, replace_postings

SUBSCRIPTION_BUCKET_COUNT = 2048
ROOTS_PER_READ = 500
SUCCESS_COUNT = "successes"

_ACTIVITY, _SUBSCRIPTIONS = "activity/", "subscriptions/"


class Success(Struct, frozen=True, array_like=True, gc=False):
    timestamp: float | None
    session_id: str
    position: int


class SessionActivity(Struct, frozen=True, array_like=True):
    """Features and actions are represented by their hashes, which are called terms."""

    scope: Scope
    started_at: float | None
    action_terms: frozenset[int]
    """One for the project and each action that the session ran, with any result."""
    successes: list[tuple[tuple[int, ...], list[tuple[float | None, int]]]]
    """Each distinct set of features, with the timestamp and the position of the accepted commands that had it."""
    earlier_actions: dict[int, int]
    """For each action that succeeded, the position of the first accepted command after that."""


class Watch(Struct, frozen=True, array_like=True):
    """Selects the successes of a trigger or, if `is_exposure`, the sessions that ran an action in a project."""

    term: int
    exempting_terms: tuple[int, ...] = ()
    is_exposure: bool = False

    @property
    def key(self) -> str:
        return "/".join(("watch", *map(str, (self.term, *self.exempting_terms))))


RootActivity = dict[str, SessionActivity]
"""By session id."""
_Subscriptions = dict[Watch, set[str]]


def create_trigger_watch(trigger: Trigger) -> Watch:
    return Watch(hash_feature(trigger.feature), tuple(map(hash_feature, trigger.missing_features)))


def create_exposure_watch(project: str, action: str) -> Watch:
    return Watch(_hash_words("exposure", project, action), is_exposure=True)


@lru_cache(maxsize=16_384)
def hash_feature(feature: Feature) -> int:
    action, kind, word = feature
    return _hash_words(kind, word) if kind is FeatureKind.EARLIER_ACTION else _hash_words(kind, action, word)


def _hash_words(*words: str) -> int:
    return xxhash.xxh3_64_intdigest("\0".join(words).encode(errors="replace"))


def extract_activity(summary: SessionSummary) -> SessionActivity | None:
    if not (origin := summary.origin):
        return None
    successes: dict[frozenset[Feature], list[tuple[float | None, int]]] = defaultdict(list)
    earlier_actions: dict[int, int] = {}
    known_actions = frozenset[str]()
    for execution in summary.executions:
        if execution.was_accepted:
            successes[execution.features].append((execution.timestamp, execution.position))
            if execution.earlier_actions is not known_actions:
                for action in execution.earlier_actions - known_actions:
                    earlier_actions[hash_feature(("", FeatureKind.EARLIER_ACTION, action))] = execution.position
                known_actions = execution.earlier_actions
    return SessionActivity(
        origin.scope,
        origin.started_at,
        frozenset(create_exposure_watch(origin.scope.project, action).term for action in summary.actions),
        [(tuple(sorted(map(hash_feature, features))), runs) for features, runs in successes.items()],
        earlier_actions,
    )


def update_activity(
    state: MiningState, changes: Mapping[str, Mapping[str, SessionActivity | None]]
) -> dict[Watch, set[str]]:
    """Apply `changes`, which are by root id and session id. Return the subscribers of each watch that they affect."""
    old, new = state.update_roots(_ACTIVITY, changes, SessionActivity)
    new_terms = {root_id: _collect_terms(activity) for root_id, activity in new.items()}
    state.store.index_roots(new_terms)
    subscriptions = _load_subscriptions(state, set().union(*new_terms.values(), *map(_collect_terms, old.values())))
    changed = replace_postings(state, _build_postings(old, subscriptions), _build_postings(new, subscriptions))
    return {watch: groups for watch, groups in subscriptions.items() if watch.key in changed}


def subscribe(state: MiningState, groups_by_watch: Mapping[Watch, Collection[str]]) -> None:
    """Have `update_activity` report each watch to its groups, and build the timelines that do not exist yet."""
    buckets = state.get_many(_SUBSCRIPTIONS, {_get_bucket(watch.term) for watch in groups_by_watch}, _Subscriptions)
    new_watches = []
    for watch, groups in groups_by_watch.items():
        bucket = buckets.setdefault(_get_bucket(watch.term), {})
        if watch not in bucket:
            new_watches.append(watch)
        bucket.setdefault(watch, set()).update(groups)
    for name, bucket in buckets.items():
        state.put(_SUBSCRIPTIONS + name, bucket)
    root_ids = state.store.find_roots({watch.term for watch in new_watches}) if new_watches else ()
    for batch in batched(root_ids, ROOTS_PER_READ, strict=False):
        # Read past `state`, which would keep every batch in memory.
        blobs = state.store.read_blobs([_ACTIVITY + root_id for root_id in batch])
        roots = {key.removeprefix(_ACTIVITY): decode_value(blob, RootActivity) for key, blob in blobs.items()}
        replace_postings(state, (), _build_postings(roots, new_watches))


def _get_bucket(term: int) -> str:
    return str(term % SUBSCRIPTION_BUCKET_COUNT)


def _load_subscriptions(state: MiningState, terms: Collection[int]) -> _Subscriptions:
    buckets = state.get_many(_SUBSCRIPTIONS, set(map(_get_bucket, terms)), _Subscriptions)
    return {watch: groups for bucket in buckets.values() for watch, groups in bucket.items() if watch.term in terms}


def _collect_terms(root: RootActivity) -> set[int]:
    terms = set[int]()
    for session in root.values():
        terms.update(session.action_terms, *(features for features, _ in session.successes))
    return terms


def _build_postings(roots: Mapping[str, RootActivity], watches: Iterable[Watch]) -> Iterator[Posting]:
    watches_by_term: dict[int, list[Watch]] = defaultdict(list)
    for watch in watches:
        watches_by_term[watch.term].append(watch)
    for root_id, root in roots.items() if watches_by_term else ():
        start_times: dict[int, float] = {}
        successes: dict[tuple[Watch, Scope], list[Success]] = defaultdict(list)
        for session_id, session in root.items():
            if started_at := session.started_at:
                for term in watches_by_term.keys() & session.action_terms:
                    start_times[term] = min(start_times.get(term, started_at), started_at)
            for watch, timestamp, position in _match_successes(session, watches_by_term):
                successes[watch, session.scope].append(Success(timestamp, session_id, position))
        for term, started_at in start_times.items():
            yield Posting(Watch(term).key, ANY_SCOPE, Entry(started_at, root_id))
        for (watch, scope), runs in successes.items():
            runs.sort(key=lambda run: (run.timestamp or 0, run.session_id, run.position))
            yield Posting(watch.key, scope, create_entry(runs[0].timestamp, root_id, runs), {SUCCESS_COUNT: len(runs)})


def _match_successes(
    session: SessionActivity, watches_by_term: Mapping[int, list[Watch]]
) -> Iterator[tuple[Watch, float | None, int]]:
    for features, runs in session.successes:
        for watch in (watch for term in features for watch in watches_by_term.get(term, ())):
            if not any(term in features for term in watch.exempting_terms):
                exempt_positions = [session.earlier_actions.get(term) for term in watch.exempting_terms]
                for timestamp, position in runs:
                    if all(start is None or position < start for start in exempt_positions):
                        yield watch, timestamp, position
