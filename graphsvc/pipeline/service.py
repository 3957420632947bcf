"""The state of one server process: its tenants and tokens, and the background threads that keep them current."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from graphsvc.config.exception_logging import suppress_and_log_errors
from graphsvc.config.hook_files import HookFiles
from graphsvc.config.notices import NoticeFile
from graphsvc.config.supervision import Supervisor
from graphsvc.domain.errors import UnavailableError
from graphsvc.domain.ids import compute_content_id
from graphsvc.entities.extractors import ExtractorRegistry
from graphsvc.llm.gateway import LlmGateway
from graphsvc.llm.registry import ModelRegistry
from graphsvc.neo4j_server import ManagedNeo4j
from graphsvc.pipeline.consolidation import needs_consolidation
from graphsvc.pipeline.embeddings import add_embeddings
from graphsvc.pipeline.llm.extractors import extract_operations
from graphsvc.pipeline.llm.worker import LlmWorker
from graphsvc.pipeline.migration_repository import MIGRATION_CONVERTERS
from graphsvc.pipeline.schedule import ConsolidationSchedule
from graphsvc.pipeline.store_maintenance import StoreMaintenance
from graphsvc.pipeline.tenant import Tenant
from graphsvc.pipeline.tokens import TokenService
from graphsvc.preflight.session_store import SessionStore
from graphsvc.storage.database import Database
from graphsvc.storage.derived_repository import LeaseHeldError
from graphsvc.storage.migrations import check_format_version, migrate
from graphsvc.storage.query_warmup import warm_query_cache
from graphsvc.storage.tenant_repository import TenantState, list_tenant_states

POLL_SECONDS = 1.0
RESTING_POLL_SECONDS = 30.0
"""The interval once nothing is pending, if Neo4j is managed. No other server writes to that one."""


class Service:
    def __init__(
        self,
        database: Database,
        lease_holder: str,
        models: ModelRegistry,
        extractors: ExtractorRegistry,
        home: Path,
        managed: ManagedNeo4j | None = None,
    ) -> None:
        self.managed = managed
        self._hook_files = HookFiles(home)
        self.notices = NoticeFile(self._hook_files)
        self._session_state_directory = home / "session-state"
        self._supervisors: list[Supervisor] = []
        self._has_poll_failed = False
        self._has_pending_work = False
        self._idle_versions: dict[str, str] = {}
        """For each tenant, the last `TenantState.version` that left nothing to do. Polls skip these."""
        self.maintenance = StoreMaintenance(database, managed, lease_holder, self.get_tenant)
        self.models = models
        self.extractors = extractors
        self._embedding_model = models.embedding_model
        self._database = database
        self._holder = lease_holder
        self._tenants: dict[str, Tenant] = {}
        self.tokens = TokenService(database)
        self._stopping = threading.Event()
        self._write_event = threading.Event()
        self._schedules: dict[str, ConsolidationSchedule] = defaultdict(ConsolidationSchedule)
        self._embedded_derivations: dict[str, int] = {}
        loops = (
            self._poll_snapshots,
            self._poll_revocations,
            self._run_consolidation_loop,
            self._run_startup_tasks,
        )
        self._threads = [threading.Thread(target=loop, daemon=True) for loop in loops]
        if models.cheap or models.strong:
            self._threads.append(threading.Thread(target=self._run_llm_loop, daemon=True))

    def start(self) -> None:
        self._database.connect()
        migrate(self._database, MIGRATION_CONVERTERS)
        self._refresh_snapshots()
        for thread in self._threads:
            thread.start()
        if managed := self.managed:
            self.supervise_process(
                "neo4j", lambda: self._has_poll_failed or not managed.is_running(), lambda: self._restart_neo4j(managed)
            )

    def supervise_process(self, name: str, is_down: Callable[[], bool], restart: Callable[[], bool]) -> None:
        """Keep the process `name` running until `stop`. See `Supervisor` for the callbacks."""
        supervisor = Supervisor(name, is_down, restart, self.notices)
        self._supervisors.append(supervisor)
        threading.Thread(target=supervisor.run, args=(self._stopping,), daemon=True).start()

    def was_started_by_hook(self) -> bool:
        return self._hook_files.start_history.exists()

    def list_down_processes(self) -> list[str]:
        return [supervisor.name for supervisor in self._supervisors if supervisor.is_down()]

    def _restart_neo4j(self, managed: ManagedNeo4j) -> bool:
        is_restarted = self.maintenance.restart_neo4j(managed)
        if is_restarted:
            self._has_poll_failed = False
        return is_restarted

    def stop(self) -> None:
        """Stop the background threads and close the database. The next start finishes an interrupted consolidation."""
        self._stopping.set()
        self._write_event.set()
        self.close_consolidators()
        for thread in self._threads:
            if thread.is_alive():
                thread.join(POLL_SECONDS)
        self._database.close()

    def close_consolidators(self) -> None:
        """Fail the consolidations that run in worker processes, and all that start later."""
        for tenant in list(self._tenants.values()):
            tenant.consolidator.close()

    def check_health(self) -> None:
        self._database.check_connection()

    def check_readiness(self) -> None:
        self.check_health()
        check_format_version(self._database)

    def get_tenant(self, name: str) -> Tenant:
        return self._tenants.get(name) or self._tenants.setdefault(name, self._create_tenant(name))

    def _create_tenant(self, name: str) -> Tenant:
        session_store = SessionStore(self._session_state_directory / compute_content_id(name))
        tenant, models = Tenant(self._database, name, self._holder, session_store), self.models
        tenant.llm = LlmGateway(tenant.facts, models.cheap, models.strong, models.daily_token_limit)
        if models.cheap:
            tenant.extraction_model = partial(extract_operations, tenant.llm)
        return tenant

    def _run_startup_tasks(self) -> None:
        """Queries are planned last, because a store rewrite replaces the server that would cache the plans."""
        self.maintenance.remove_old_text(self._stopping)
        if not self._stopping.is_set():
            with suppress_and_log_errors():
                warm_query_cache(self._database)

    def notify_write(self) -> None:
        self._write_event.set()

    def _poll_snapshots(self) -> None:
        """Update each tenant's pre-flight index with the consolidations and decisions of other servers."""
        for _ in self._iterate_polls():
            with suppress_and_log_errors():
                try:
                    self._refresh_snapshots()
                    self._has_poll_failed = False
                except UnavailableError:
                    self._has_poll_failed = True
                    if self.managed:
                        self.managed.kill_if_disk_full()

    def _poll_revocations(self) -> None:
        """Evict revoked tokens. It has its own thread, so that loading a large tenant cannot delay it."""
        for _ in self._iterate_polls():
            with suppress_and_log_errors():
                self.tokens.drop_revoked()

    def _iterate_polls(self) -> Iterator[None]:
        """Yield every `POLL_SECONDS`, or every `RESTING_POLL_SECONDS` while the graph cannot have changed."""
        last_poll_time = 0.0
        while not self._stopping.wait(POLL_SECONDS):
            now = time.monotonic()
            may_have_changed = not self.managed or self._database.last_write_time >= last_poll_time
            is_due = self._has_pending_work or self._has_poll_failed or now - last_poll_time >= RESTING_POLL_SECONDS
            if may_have_changed or is_due:
                last_poll_time = now
                yield

    def _refresh_snapshots(self) -> None:
        states = list_tenant_states(self._database, self._idle_versions.values())
        busy_names = {state.name for state in states if needs_consolidation(state) or self._needs_embeddings(state)}
        self._has_pending_work = bool(busy_names)
        if busy_names:
            self._write_event.set()
        for state in states:
            tenant = self.get_tenant(state.name)
            if not tenant.snapshot_cache.is_current(state):
                tenant.refresh()
            is_idle = state.name not in busy_names and tenant.consolidator.stop_idle_worker()
            if is_idle and state.version and tenant.snapshot_cache.is_current(state):
                self._idle_versions[state.name] = state.version

    def _run_consolidation_loop(self) -> None:
        """Consolidate each tenant with new facts once its writes pause."""
        while self._write_event.wait() and not self._stopping.is_set():
            self._write_event.clear()
            with suppress_and_log_errors():
                for state in list_tenant_states(self._database, self._idle_versions.values()):
                    with suppress_and_log_errors():
                        if needs_consolidation(state):
                            self._consolidate_when_idle(state)
                        else:
                            self._add_embeddings(state)

    def _run_llm_loop(self) -> None:
        """Run each tenant's language model jobs on a separate thread, so that they do not delay consolidation."""
        workers: dict[str, LlmWorker] = {}
        while not self._stopping.wait(POLL_SECONDS):
            for name, tenant in list(self._tenants.items()):
                with suppress_and_log_errors():
                    workers.setdefault(name, LlmWorker(self._database, tenant)).advance(self._stopping)

    def _needs_embeddings(self, state: TenantState) -> bool:
        """There is one attempt after each consolidation, so that a missing model is not reported every second."""
        return bool(self._embedding_model) and self._embedded_derivations.get(state.name) != state.derivations

    def _add_embeddings(self, state: TenantState) -> None:
        if self._embedding_model and self._needs_embeddings(state):
            self._embedded_derivations[state.name] = state.derivations
            try:
                add_embeddings(self._database, state.name, self._embedding_model)
            except UnavailableError as error:
                logging.getLogger("graphsvc").warning("Requests are compared by their words alone. %s", error)

    def _consolidate_when_idle(self, state: TenantState) -> None:
        tenant, schedule, now = self.get_tenant(state.name), self._schedules[state.name], time.monotonic()
        schedule.observe_state(state, now)
        if schedule.is_backing_off(now):
            return
        try:
            if schedule.is_due(now):
                tenant.consolidator.try_to_consolidate()
                schedule.record_consolidation(time.monotonic() - now)
                tenant.refresh()
            else:
                tenant.consolidator.analyze_sessions_after(state.derived_revision)
                schedule.record_analysis(time.monotonic() - now)
        except LeaseHeldError:
            raise
        except Exception:
            schedule.record_failure(time.monotonic())
            raise
