"""The `JobHandler` of PREFERENCES jobs."""

from collections.abc import Collection, Sequence
from functools import cache

import msgspec

from graphsvc.distillation.models import Backlog, Job, JobKind, Verification
from graphsvc.distillation.preferences.messages import Message
from graphsvc.distillation.preferences.packet import estimate_backlog_tokens, render_packet, select_messages
from graphsvc.distillation.preferences.repetitions import Repetitions, count_repetitions
from graphsvc.distillation.preferences.repository import MessageRepository
from graphsvc.distillation.preferences.verifier import PreferenceEvidence, list_cited_ids, verify_preferences
from graphsvc.distillation.prompts import shorten_id
from graphsvc.domain.erasure import FORGOTTEN_TEXT
from graphsvc.mining.keyed_store import KeyedStore
from graphsvc.rules.evidence import WrittenLine
from graphsvc.rules.miner import load_written_lines
from graphsvc.rules.models import Rule, RuleOrigin, RuleStatus
from graphsvc.rules.repository import RuleRepository
from graphsvc.storage.database import Database

MAX_RULES_PER_STATUS = 1000


class PreferenceHandler:
    kind = JobKind.PREFERENCES

    def __init__(self, database: Database, tenant: str) -> None:
        self._database, self._tenant = database, tenant
        self._messages = MessageRepository(database, tenant)
        self._rules = RuleRepository(database, tenant)

    def measure_backlog(self, project: str | None) -> list[Backlog]:
        return [
            Backlog(
                self.kind,
                totals.project,
                totals.message_count,
                estimate_backlog_tokens(totals.message_count, totals.text_bytes),
            )
            for totals in self._messages.count_waiting_messages(project)
        ]

    def select_evidence(self, project: str | None, leased_ids: Collection[str]) -> list[str]:
        return [message.id for message in select_messages(self._messages.list_waiting_messages(project, leased_ids))]

    def render_prompt(self, job: Job) -> str:
        messages = self._messages.find_messages(job.evidence_ids)
        return render_packet(job.id, messages, self._list_known_rules(messages), self._list_written_lines(messages))

    def verify_answer(self, job: Job, items: Sequence[msgspec.Raw], actor: str, now: float) -> Verification:
        messages = self._messages.find_messages(job.evidence_ids)
        other_messages = self._messages.find_messages(list_cited_ids(items) - set(map(shorten_id, job.evidence_ids)))
        rules = self._list_known_rules([*messages, *other_messages])
        evidence = PreferenceEvidence(messages, other_messages, rules, self._list_written_lines(messages))
        return verify_preferences(items, evidence, actor, now)

    def finish_job(self, job: Job) -> None:
        self._messages.remove_ranks(job.evidence_ids)

    def count_repetitions(self, rule_ids: Sequence[str]) -> dict[str, Repetitions]:
        """Return the figures of each of `rule_ids` that is active, and that people have asked for."""
        list_sessions = cache(self._messages.list_sessions)
        return {
            rule.id: count_repetitions(rule, list_sessions(rule.content.project))
            for rule in self._rules.find_rules(rule_ids).values()
            if rule.status is RuleStatus.ACTIVE and rule.mentions
        }

    def _list_written_lines(self, messages: Sequence[Message]) -> list[WrittenLine]:
        return load_written_lines(KeyedStore(self._database, self._tenant), {message.project for message in messages})

    def _list_known_rules(self, messages: Sequence[Message]) -> list[Rule]:
        """Return the approved rules, and the preferences of any status, that apply in the projects of `messages`."""
        projects = {message.project for message in messages}
        only_project = next(iter(projects)) if len(projects) == 1 else None
        return [
            rule
            for status in RuleStatus
            for rule in self._rules.list_rules(only_project, status, None, MAX_RULES_PER_STATUS, 0)
            if (
                rule.content.origin is RuleOrigin.CORRECTION or (status is RuleStatus.ACTIVE and not rule.content.steps)
            )
            and rule.content.text != FORGOTTEN_TEXT
        ]
