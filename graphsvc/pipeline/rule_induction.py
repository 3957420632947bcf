"""Induces a rule from a session's last successful episode."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from graphsvc.analysis.episodes import build_episodes
from graphsvc.analysis.sessions import analyze_session
from graphsvc.domain.episodes import Episode, Verdict
from graphsvc.domain.errors import ModelFailedError, NoModelError, NotFoundError
from graphsvc.domain.sessions import Session
from graphsvc.pipeline.llm.prompts import RuleQuestion
from graphsvc.pipeline.tenant import Tenant
from graphsvc.rules.induction import induce_rule_content
from graphsvc.rules.models import Rule


class InductionResult(NamedTuple):
    rule: Rule | None
    model_failure: str | None = None


def induce_from_session(tenant: Tenant, session: Session, actor: str, *, by_a_model: bool) -> InductionResult:
    episodes = build_episodes(
        analyze_session(session), "", tenant.resolve_project_name(session.project) or "", frozenset()
    )
    return _induce_rule(tenant, episodes, actor, by_a_model)


def induce_from_stored(tenant: Tenant, session_id: str, actor: str, *, by_a_model: bool) -> InductionResult:
    tenant.consolidate()
    if not (episodes := tenant.episodes.load_session_episodes([session_id]).get(session_id)):
        raise NotFoundError(f"No stored session has the id {session_id}.")
    return _induce_rule(tenant, episodes, actor, by_a_model)


def _induce_rule(tenant: Tenant, episodes: Sequence[Episode], actor: str, by_a_model: bool) -> InductionResult:
    llm = tenant.llm
    if by_a_model and not llm.strong:
        raise NoModelError
    working_episodes = [episode for episode in episodes if any(step.is_procedure_step for step in episode.steps)]
    if not working_episodes or working_episodes[-1].verdict is not Verdict.SUCCESS:
        return InductionResult(None)
    last = working_episodes[-1]
    content = induce_rule_content(last.request, last.steps, last.project or None)
    if not content:
        return InductionResult(None)
    failure = None
    if by_a_model:
        try:
            content = replace(content, text=llm.request_reply(llm.strong, RuleQuestion(content)).text)
        except ModelFailedError as error:
            failure = str(error)
    return InductionResult(tenant.rules.propose(content, actor, last.root_id or None), failure)
