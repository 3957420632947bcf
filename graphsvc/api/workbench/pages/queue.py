"""The lists of what waits for a decision, and of what was rejected."""

import time
from functools import partial

from graphsvc.api.workbench.page_request import PageRequest, TemplateContext
from graphsvc.api.workbench.rule_effects import list_ineffective_rules
from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.pitfalls.models import PitfallStatus
from graphsvc.rules.models import RuleStatus
from graphsvc.skills.lifecycle import Proposal, Skill, SkillStatus

CARDS_PER_PAGE = 10


def load_queue_page(request: PageRequest) -> TemplateContext:
    """Load pending candidates and rules, and on the first page the proposals to retire or recompile a skill."""
    tenant, project = request.tenant, request.project
    candidates = request.fetch_page(partial(tenant.review.list_candidates, project), CARDS_PER_PAGE, may_be_empty=True)
    rules = request.fetch_page(
        partial(tenant.rules.list_rules, project, RuleStatus.QUARANTINED, None), CARDS_PER_PAGE, may_be_empty=True
    )
    request.check_page_exists(candidates.rows, rules.rows)
    proposals = _list_proposals(request) if request.page_number == 1 else []
    return {
        "proposals": [
            (skill, proposal, None if proposal.retire else tenant.review.find_candidate(skill.cluster_id or ""))
            for skill, proposal in proposals
        ],
        "candidates": [candidate for candidate in candidates.rows if not candidate.recompiles],
        "rules": rules.rows,
        "ineffective_rules": list_ineffective_rules(tenant, project) if request.page_number == 1 else [],
        "has_backlog": tenant.distillation.has_backlog(project),
        "has_next_page": candidates.has_next or rules.has_next,
    }


def load_rejected_page(request: PageRequest) -> TemplateContext:
    tenant, project = request.tenant, request.project
    inactive_skills = [
        skill
        for skill in tenant.list_offered_skills(project)
        if skill.status in (SkillStatus.REJECTED, SkillStatus.RETIRED)
    ]
    inactive_skills.sort(key=lambda skill: -skill.decisions[-1].at)
    muted = list(tenant.pitfalls.list_pitfalls(HistoryFilter(project), PitfallStatus.MUTED))
    skills = request.fetch_page(lambda limit, offset: inactive_skills[offset : offset + limit], may_be_empty=True)
    pitfalls = request.fetch_page(lambda limit, offset: muted[offset : offset + limit], may_be_empty=True)
    rules = request.fetch_page(partial(tenant.rules.list_rules, project, RuleStatus.REMOVED, None), may_be_empty=True)
    request.check_page_exists(skills.rows, rules.rows, pitfalls.rows)
    return {
        "skills": skills.rows,
        "rules": sorted(rules.rows, key=lambda rule: -rule.changes[-1].at),
        "pitfalls": pitfalls.rows,
        "mutings": tenant.pitfalls.find_mutings(pitfalls.rows),
        "has_next_page": skills.has_next or rules.has_next or pitfalls.has_next,
    }


def _list_proposals(request: PageRequest) -> list[tuple[Skill, Proposal]]:
    now = time.time()
    skills = request.tenant.list_offered_skills(request.project)
    return [(skill, proposal) for skill in skills if (proposal := skill.get_proposal(now))]
