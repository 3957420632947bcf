"""The list of skills, and the page of one candidate or skill."""

import time

from graphsvc.api.workbench.page_request import PageRequest, TemplateContext, require_found
from graphsvc.skills.lifecycle import SkillStatus


def load_skills_page(request: PageRequest) -> TemplateContext:
    listed_statuses = (SkillStatus.ACTIVE, SkillStatus.HAND_WRITTEN)
    skills = [skill for skill in request.tenant.list_offered_skills(request.project) if skill.status in listed_statuses]
    skills.sort(key=lambda skill: listed_statuses.index(skill.status))
    page = request.fetch_page(lambda limit, offset: skills[offset : offset + limit])
    return {"skills": page.rows, "has_next_page": page.has_next}


def load_skill_page(request: PageRequest) -> TemplateContext:
    skill = require_found(request.tenant.review.find_skill(request.params["id"]), "skill")
    return {
        "skill": skill,
        "proposal": skill.get_proposal(time.time()),
        "candidate": request.tenant.review.find_candidate(skill.cluster_id or skill.id),
    }


def load_candidate_page(request: PageRequest) -> TemplateContext:
    """`skill` is the one that the candidate would replace or, if `candidate` is None, the one that it became."""
    review, candidate_id = request.tenant.review, request.params["id"]
    if candidate := review.find_candidate(candidate_id):
        return {
            "candidate": candidate,
            "skill": review.find_skill(candidate.recompiles) if candidate.recompiles else None,
        }
    skill = next((skill for skill in review.list_skills() if candidate_id in (skill.id, skill.cluster_id)), None)
    return {"candidate": None, "skill": skill, "status_code": 200 if skill else 404}
