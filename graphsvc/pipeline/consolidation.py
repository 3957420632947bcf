"""Brings a tenant's derived nodes up to date with its facts. All progress is stored, so any server can resume it."""

import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from importlib.metadata import version
from itertools import batched
from typing import Any, NamedTuple

from packaging.version import Version

from graphsvc.domain.ids import compute_content_id
from graphsvc.mining.consolidation_context import ConsolidationContext
from graphsvc.mining.context import DIRTY_KEYS
from graphsvc.mining.episode_repository import ANALYZER_VERSION, EpisodeCache
from graphsvc.mining.miner import Miner
from graphsvc.pipeline.decisions import replay_decisions_after
from graphsvc.pipeline.miners import MINERS
from graphsvc.pipeline.stages import queues
from graphsvc.pipeline.stages.analysis import SessionAnalyzer
from graphsvc.pipeline.stages.projects import ProjectAssigner
from graphsvc.pipeline.stages.statements import STATEMENTS_PER_BATCH, StatementDispatcher
from graphsvc.pipeline.stages.summaries import SessionSummarizer
from graphsvc.pipeline.stages.term_filter import TermFilter
from graphsvc.pipeline.statement_types import BOOKKEEPING_TYPES, REVIEW_TYPES
from graphsvc.storage.database import Database, Transaction
from graphsvc.storage.derived_repository import LEASE_SECONDS, DerivedRepository, LeaseHeldError
from graphsvc.storage.derived_writer import DerivedWriter
from graphsvc.storage.fact_repository import FactRepository
from graphsvc.storage.tenant_repository import TenantState

VERSION = version("graphsvc")
STATE_VERSION = compute_content_id(ANALYZER_VERSION, [(miner.name, miner.version) for miner in MINERS])
"""Identifies the code that wrote a tenant's analyses, summaries and counts. No other code can continue from them."""
LEASE_POLL_SECONDS = 0.2


def needs_consolidation(state: TenantState) -> bool:
    """Return whether the tenant has new facts, deferred keys, or state that this version of graphsvc must replace."""
    return state.revision > state.derived_revision or state.has_deferred_keys or _is_outdated(state)


def _is_outdated(state: TenantState) -> bool:
    """A newer version's state is not outdated, or two servers would rebuild it in turn during an upgrade."""
    if state.derived_by is None:
        return False
    stored_version, running_version = Version(state.derived_by), Version(VERSION)
    return stored_version < running_version or (
        stored_version == running_version and state.state_version != STATE_VERSION
    )


def _needs_reset(state: TenantState) -> bool:
    return state.state_version != STATE_VERSION or state.reset_revision > state.cleared_revision


class SessionLimitError(Exception):
    """A consolidation stopped before work that exceeds its `session_limit`. Another can resume it."""


class _AnalysisCaches(NamedTuple):
    lease_count: int
    """The lease under which they were current."""
    episodes: EpisodeCache
    term_filter: TermFilter | None
    """Set only if every stored analysis was written with it."""


class Consolidator:
    """Updates one tenant's derived nodes. Between two consolidations it holds nothing in memory."""

    def __init__(self, database: Database, tenant: str, lease_holder: str, session_limit: int | None = None) -> None:
        self._database, self._tenant, self._session_limit = database, tenant, session_limit
        self._facts = FactRepository(database, tenant)
        self._derived = DerivedRepository(database, tenant, lease_holder)
        self._lock = threading.Lock()
        self._retained_caches: _AnalysisCaches | None = None
        """Those of the last call of `analyze_sessions`."""

    def consolidate(self) -> None:
        """Block until this server or another has derived everything that was stored before the call.

        Keys that a miner has deferred are left to the background loop."""
        deadline: float | None = None
        while True:
            try:
                self.try_to_consolidate()
            except LeaseHeldError:
                # The first attempt can take any time: one that a store rewrite blocks loses its lease at the end.
                deadline = deadline or time.monotonic() + 2 * LEASE_SECONDS
                if time.monotonic() > deadline:
                    raise
                time.sleep(LEASE_POLL_SECONDS)
            else:
                return

    def try_to_consolidate(self) -> None:
        with self._lock, self._derived.acquire_lease() as state:
            result = {"derived_revision": state.revision}
            has_changed_after = partial(self._facts.has_changed_after, state.derived_revision)
            is_rebuild = _is_outdated(state) or state.is_rebuilding
            if not (is_rebuild or state.has_deferred_keys or has_changed_after(BOOKKEEPING_TYPES)):
                self._derived.release_lease(**result)
                return
            covers_history = is_rebuild or state.has_deferred_keys or _needs_reset(state)
            self._check_session_limit(0 if covers_history else state.derived_revision)
            is_follow_up = not (is_rebuild or has_changed_after((*BOOKKEEPING_TYPES, *REVIEW_TYPES)))
            with self._analyze_changes(state) as (context, _):
                StatementDispatcher(context, MINERS).enqueue_changes(state.revision)
                context.resume_deferred_keys()
                _process_queues(context, before_global_step=partial(self._check_session_limit, 0))
                if context.is_rebuild:
                    context.delete_stale_nodes()
            self._derived.finish_consolidation(
                state.revision, is_follow_up=is_follow_up, has_deferred_keys=context.has_deferred_keys()
            )

    def analyze_sessions(self) -> None:
        """Run only the first stage, while an import is still sending sessions."""
        with self._lock, self._derived.acquire_lease() as state:
            with self._analyze_changes(state) as (_, caches):
                self._retained_caches = caches
            self._derived.release_lease()

    def _check_session_limit(self, after_revision: int) -> None:
        """With `after_revision` 0, the work covers the whole history."""
        if self._session_limit and self._facts.has_more_sessions_after(after_revision, self._session_limit):
            raise SessionLimitError(f"The work covers more than {self._session_limit} sessions.")

    @contextmanager
    def _analyze_changes(self, state: TenantState) -> Iterator[tuple[ConsolidationContext, _AnalysisCaches]]:
        """Yield the context of a consolidation in which every session is analysed."""
        caches, self._retained_caches = self._retained_caches, None
        needs_reset = _needs_reset(state)
        if needs_reset or not caches or caches.lease_count != state.lease_count - 1:
            caches = _AnalysisCaches(state.lease_count, EpisodeCache(), TermFilter() if needs_reset else None)

        def replay_decisions(transaction: Transaction) -> None:
            replay_decisions_after(state.revision, self._tenant, weak_context.project_index, transaction)

        self._facts.delete_erased_nodes()
        with closing(
            DerivedWriter(self._database, self._tenant, self._derived.renew_lease, replay_decisions)
        ) as writer:
            context = ConsolidationContext(self._database, self._tenant, writer, caches.episodes)
            # A reference cycle through `writer` would keep the caches until a full garbage collection.
            weak_context = weakref.proxy(context)
            context.is_rebuild = needs_reset or state.is_rebuilding
            if needs_reset:
                self._derived.clear_state()
            context.store.preload(DIRTY_KEYS)
            if needs_reset:
                self._reset_state(context, state)
            after_revision = 0 if context.is_rebuild else state.derived_revision
            SessionAnalyzer(context, caches.term_filter).analyze_changes(after_revision)
            yield context, caches._replace(lease_count=state.lease_count)

    def _reset_state(self, context: ConsolidationContext, state: TenantState) -> None:
        """Make every session and statement new. The derived nodes stay readable until they are replaced."""
        for miner in MINERS:
            miner.clear_state(context)
            if miner.has_global_step:
                context.mark_dirty(queues.get_global_queue(miner.name), queues.ALL)
        context.mark_dirty(queues.PROJECTS, queues.ALL)
        properties = {"cleared_revision": state.revision, "state_version": STATE_VERSION, "derived_by": VERSION}
        context.write_on_commit("derived/set_tenant", properties=properties)
        context.commit()


class _Queue(NamedTuple):
    name: str
    process_keys: Callable[[Sequence[str]], object]
    keys_per_batch: int | None = None


def _list_queues(context: ConsolidationContext, before_global_step: Callable[[], None]) -> Iterator[_Queue]:
    """Yield the queues in order of priority."""
    projects, summarizer = ProjectAssigner(context), SessionSummarizer(context, MINERS)

    def finish_sessions(_: Sequence[str]) -> None:
        summarizer.mark_global_steps()
        if projects.write_nodes():
            for miner in MINERS:
                miner.apply_project_names(context)

    def run_global_step(miner: Miner[Any], _: Sequence[str]) -> None:
        before_global_step()
        miner.run_global_step(context)

    yield _Queue(queues.LOCATIONS, projects.aggregate_locations)
    yield _Queue(queues.PROJECTS, lambda _: projects.assign_projects())
    yield _Queue(queues.SESSIONS, summarizer.summarize_lineages)
    yield _Queue(queues.PROJECT_NODES, finish_sessions)
    yield _Queue(queues.STATEMENTS, StatementDispatcher(context, MINERS).apply_statements, STATEMENTS_PER_BATCH)
    for miner in MINERS:
        yield _Queue(queues.get_global_queue(miner.name), partial(run_global_step, miner))
        yield _Queue(miner.name, partial(miner.update_keys, context=context), miner.keys_per_batch)


def _process_queues(context: ConsolidationContext, before_global_step: Callable[[], None]) -> None:
    """Process the first queue that has dirty keys, until none has. Its keys are deleted with its last batch."""
    ProjectAssigner(context).load_project_index()
    all_queues = list(_list_queues(context, before_global_step))
    while marks := dict(context.store.iter_items(DIRTY_KEYS)):
        names = {mark.queue for mark in marks.values()}
        queue = next((queue for queue in all_queues if queue.name in names), None)
        if not queue:
            raise ValueError(f"Keys were marked dirty in {sorted(names)}, but no miner has such a name.")
        marks = {mark_id: mark for mark_id, mark in marks.items() if mark.queue == queue.name}
        keys = sorted({key for mark in marks.values() for key in mark.keys})
        for index, batch in enumerate(batched(keys, queue.keys_per_batch or len(keys), strict=False)):
            if index:
                context.finish_batch()
            queue.process_keys(batch)
        context.store.put_many(DIRTY_KEYS, dict.fromkeys(marks))
        context.finish_batch()
    context.commit()
