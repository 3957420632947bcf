"""The `JobHandler` of PITFALLS jobs. A job's evidence is the commonest unanswered pitfalls of one project."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache

import msgspec

from graphsvc.distillation.models import Backlog, Job, JobKind, Verification, estimate_tokens
from graphsvc.distillation.pitfalls.evidence import PitfallEvidence, get_main_project, select_pitfalls
from graphsvc.distillation.pitfalls.packet import INSTRUCTION_BYTES, TYPICAL_GROUP_BYTES, render_packet
from graphsvc.distillation.pitfalls.rates import FailureRate, compute_failure_rate
from graphsvc.distillation.pitfalls.repository import FailureRepository
from graphsvc.distillation.pitfalls.verifier import verify_advice
from graphsvc.pitfalls.models import Pitfall
from graphsvc.pitfalls.repository import PitfallRepository
from graphsvc.rules.advice import find_advised_pitfalls, list_pitfall_ids
from graphsvc.rules.models import RuleOrigin
from graphsvc.rules.repository import RuleRepository
from graphsvc.storage.database import Database

MAX_KNOWN_ADVICE = 20


class PitfallHandler:
    """`get_pitfalls` returns the current pitfalls by id."""

    kind = JobKind.PITFALLS

    def __init__(self, database: Database, tenant: str, get_pitfalls: Callable[[], Mapping[str, Pitfall]]) -> None:
        self._failures = FailureRepository(database, tenant)
        self._pitfalls = PitfallRepository(database, tenant)
        self._rules = RuleRepository(database, tenant)
        self._get_pitfalls = get_pitfalls

    def measure_backlog(self, project: str | None) -> list[Backlog]:
        return [
            Backlog(self.kind, name, len(ids), estimate_tokens(INSTRUCTION_BYTES + len(ids) * TYPICAL_GROUP_BYTES))
            for name, ids in self._list_waiting_ids(project, ()).items()
        ]

    def select_evidence(self, project: str | None, leased_ids: Collection[str]) -> list[str]:
        return next(iter(self._list_waiting_ids(project, leased_ids).values()), [])

    def render_prompt(self, job: Job) -> str:
        groups = self._load_evidence(job)
        project = get_main_project(groups[0].pitfall) if groups else None
        return render_packet(
            job.id, groups, self._rules.list_rules(project, None, RuleOrigin.ADVICE, MAX_KNOWN_ADVICE, 0)
        )

    def verify_answer(self, job: Job, items: Sequence[msgspec.Raw], actor: str, now: float) -> Verification:
        return verify_advice(items, self._load_evidence(job), actor, now)

    def finish_job(self, job: Job) -> None:
        """The receipts are the only index of answered pitfalls."""

    def compute_failure_rates(self, rule_ids: Sequence[str]) -> dict[str, FailureRate]:
        """Return the rate of each of `rule_ids` that is advice on a pitfall that still exists."""
        get_start_times = cache(self._failures.get_start_times)
        rates = {}
        for rule in self._rules.find_rules(rule_ids).values():
            if rule.advice and (pitfalls := find_advised_pitfalls(rule.advice, self._get_pitfalls().values())):
                projects = frozenset(name for pitfall in pitfalls for name in pitfall.projects)
                start_times = get_start_times(projects & {rule.content.project} or projects)
                failed_ids = self._pitfalls.list_failed_root_ids(pitfalls)
                rates[rule.id] = compute_failure_rate(start_times, failed_ids, rule.approved_at)
        return rates

    def _list_waiting_ids(self, project: str | None, leased_ids: Collection[str]) -> dict[str, list[str]]:
        selected = select_pitfalls(self._get_pitfalls().values(), project)
        all_ids = [key for pitfalls in selected.values() for pitfall in pitfalls for key in list_pitfall_ids(pitfall)]
        excluded_ids = self._failures.find_answered_ids(all_ids).union(leased_ids)
        waiting = {
            name: [pitfall.id for pitfall in pitfalls if excluded_ids.isdisjoint(list_pitfall_ids(pitfall))]
            for name, pitfalls in selected.items()
        }
        return {name: ids for name, ids in waiting.items() if ids}

    def _load_evidence(self, job: Job) -> list[PitfallEvidence]:
        pitfalls = self._get_pitfalls()
        groups = self._failures.load_evidence([pitfalls[key] for key in job.evidence_ids if key in pitfalls])
        return [group for group in groups if group.samples]
