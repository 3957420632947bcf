"""The background job in which a language model analyses finished sessions."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from graphsvc.domain.episodes import Episode
from graphsvc.domain.errors import BadReplyError, ModelFailedError
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.statements import Statement
from graphsvc.entities.models import Extraction
from graphsvc.entities.references import extract_prose
from graphsvc.pipeline.llm.extractors import EXTRACTOR_NAME
from graphsvc.pipeline.llm.prompts import SessionQuestion
from graphsvc.pipeline.llm.repository import UnreadSessionRepository
from graphsvc.pipeline.tenant import Tenant
from graphsvc.recurrence.models import IrrelevantStep, SessionAnnotation
from graphsvc.skills.notes import Note, compute_extracted_note_id
from graphsvc.storage.database import Database

FINISHED_AFTER_SECONDS = 1800.0
PAUSE_SECONDS = 600.0
CALLS_PER_ROUND = 20
_REQUEST_ERROR_STATUSES = (400, 413, 422)

Job = tuple[str, Callable[[], list[Statement]]]


class LlmWorker:
    def __init__(self, database: Database, tenant: Tenant) -> None:
        self._unread_sessions = UnreadSessionRepository(database, tenant.name)
        self._tenant, self._llm = tenant, tenant.llm
        self._seen_version: object = None
        self._due_at = math.inf
        self._revision = 0
        self._paused_until = 0.0
        self._failed_job_ids: set[str] = set()

    def advance(self, stopping: threading.Event) -> None:
        """Run at most `CALLS_PER_ROUND` jobs, so that a long history does not delay other tenants."""
        version = self._tenant.snapshot_cache.version
        if version == self._seen_version and time.time() < self._due_at:
            return
        self._seen_version, self._due_at = version, math.inf
        self._revision = self._tenant.facts.get_revision()
        if self._llm.cheap:
            self._run_jobs(self._list_session_jobs(), stopping)

    def _run_jobs(self, jobs: Iterator[Job], stopping: threading.Event) -> None:
        for index, (key, job) in enumerate(keyed_job for keyed_job in jobs if keyed_job[0] not in self._failed_job_ids):
            if stopping.is_set() or index == CALLS_PER_ROUND or time.time() < self._paused_until:
                self._due_at = min(self._due_at, self._paused_until)
                return
            try:
                results = [] if self._was_reset() else job()
                if self._was_reset():
                    self._due_at = 0
                    return
                self._tenant.facts.save_statements(*results)
            except ModelFailedError as error:
                if isinstance(error, BadReplyError) or error.http_status in _REQUEST_ERROR_STATUSES:
                    self._failed_job_ids.add(key)
                else:
                    self._paused_until = time.time() + PAUSE_SECONDS
                    self._due_at = min(self._due_at, self._paused_until)

    def _was_reset(self) -> bool:
        """Return whether `forget` may have removed this round's evidence since the round began."""
        return self._tenant.facts.was_reset_after(self._revision)

    def _list_session_jobs(self) -> Iterator[Job]:
        """A session leaves the queue when a later round finds its annotation, so a failed job stays in it."""
        finished_before = time.time() - FINISHED_AFTER_SECONDS
        if (next_end := self._unread_sessions.find_next_end(finished_before)) is not None:
            self._due_at = min(self._due_at, next_end + FINISHED_AFTER_SECONDS)
        listed_ids: set[str] = set()
        while revisions := self._unread_sessions.list_finished(finished_before, listed_ids, CALLS_PER_ROUND):
            listed_ids.update(revisions)
            for session_id, episodes in self._tenant.episodes.load_session_episodes(revisions).items():
                key = compute_content_id([(episode.id, len(episode.turns), len(episode.steps)) for episode in episodes])
                stored = self._tenant.facts.find_statement(SessionAnnotation, SessionAnnotation(session_id, "", ()).id)
                if episodes and not (stored and stored.evidence_id == key):
                    yield key, partial(self._analyze_session, key, episodes)
                else:
                    self._unread_sessions.mark_read(session_id, revisions[session_id])
                    listed_ids.remove(session_id)

    def _analyze_session(self, key: str, episodes: Sequence[Episode]) -> list[Statement]:
        question = SessionQuestion(episodes)
        results: list[Statement] = []
        irrelevant_steps: list[IrrelevantStep] = []
        for episode_reply in self._llm.request_reply(self._llm.cheap, question).episodes:
            episode, steps = question.episodes[episode_reply.episode], question.steps[episode_reply.episode]
            irrelevant_steps += (
                IrrelevantStep(episode.id, steps[index].call_index, steps[index].text)
                for index in episode_reply.detours
            )
            mentions = tuple(entity.mention for entity in episode_reply.entities)
            results.append(Extraction(episode.id, EXTRACTOR_NAME, compute_content_id(extract_prose(episode)), mentions))
            for described_step in episode_reply.notes:
                note_id = compute_extracted_note_id(episode.root_id, described_step.step)
                results.append(
                    Note(
                        note_id,
                        described_step.quote,
                        episode.project,
                        episode.started_at,
                        action_type=described_step.step,
                    )
                )
        return [*results, SessionAnnotation(episodes[0].session_id, key, tuple(irrelevant_steps))]
