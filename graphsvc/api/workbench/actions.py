"""Handlers for the workbench's forms. Each applies a reviewer's decision and returns a confirmation message."""

from collections.abc import Callable, Mapping
from functools import partial

from graphsvc.domain.errors import InvalidInputError
from graphsvc.pipeline.tenant import Tenant
from graphsvc.pitfalls.models import PitfallStatus
from graphsvc.rules.models import Rule, RuleContent, RuleStatus
from graphsvc.skills.lifecycle import Skill, SkillStatus
from graphsvc.skills.models import Form, Ruling, SkillFile

type FormFields = Mapping[str, str]

_MUTE_MESSAGES = {
    PitfallStatus.MUTED: "Muted. Agents will not hear of it.",
    PitfallStatus.ACTIVE: "Unmuted. Agents will hear of it again.",
    PitfallStatus.FADED: "Unmuted, but it is faded: the failure has stopped, so agents hear of it only if it returns.",
}


def _approve_candidate(tenant: Tenant, fields: FormFields, actor: str) -> str:
    form = next((member for member in Form if member.value == fields["form"]), None)
    if not form:
        raise InvalidInputError("`form` must be instructions, script or task.")
    skill = tenant.review.approve(
        fields["id"],
        fields[f"hash:{form}"],
        form,
        _read_files(fields),
        actor,
        fields["reason"],
        fields["revision"],
        fields.get("name"),
    )
    return f"Approved {skill.name}. {_describe_next_step(skill)}"


def _revise_skill(tenant: Tenant, fields: FormFields, actor: str) -> str:
    skill = tenant.review.revise_skill(
        fields["id"], fields.get("name"), _read_files(fields), actor, fields["reason"], fields["revision"]
    )
    return f"Approved version {len(skill.versions)} of {skill.name}. {_describe_next_step(skill)}"


def _read_files(fields: FormFields) -> list[SkillFile] | None:
    files = [SkillFile(name.removeprefix("file:"), text) for name, text in fields.items() if name.startswith("file:")]
    return files or None


def _describe_next_step(skill: Skill) -> str:
    is_task = skill.versions[-1].form is Form.TASK
    return f"`graphsvc run {skill.name}` runs it." if is_task else "`graphsvc skills install` installs it."


def _reject_candidate(tenant: Tenant, fields: FormFields, actor: str) -> str:
    skill = tenant.review.reject(fields["id"], actor, fields["reason"], fields["revision"])
    return f"Kept the current version of {skill.name}." if skill.active_version else f"Rejected {skill.name}."


def _decide_on_skill(ruling: Ruling, tenant: Tenant, fields: FormFields, actor: str) -> str:
    skill = tenant.review.decide_on_skill(fields["id"], ruling, actor, fields["reason"], fields["revision"])
    remark = " It returns to the queue in a moment, if its runs still recur." * (skill.status is SkillStatus.REOPENED)
    return f"{skill.decisions[-1].past_participle.capitalize()} {skill.name}.{remark}"


def _validate_rule(tenant: Tenant, fields: FormFields, actor: str) -> str:
    tenant.rules.validate(
        fields["id"],
        actor,
        fields["reason"],
        force=bool(fields["force"]),
        text=fields.get("text"),
        revision=fields["revision"],
    )
    return "The rule is active. Agents hear of it in their next briefing."


def _remove_rule(tenant: Tenant, fields: FormFields, actor: str) -> str:
    tenant.rules.remove(fields["id"], actor, fields["reason"], fields["revision"])
    return "The rule is removed."


def _restore_rule(tenant: Tenant, fields: FormFields, actor: str) -> str:
    return _describe_status(tenant.rules.restore(fields["id"], actor, fields["reason"], fields["revision"]))


def _define_rule(tenant: Tenant, fields: FormFields, actor: str) -> str:
    content = RuleContent(fields["text"], project=tenant.resolve_project_name(fields["project"] or None))
    return _describe_status(tenant.rules.define(content, actor, is_reviewer=True))


def _describe_status(rule: Rule) -> str:
    is_active = rule.status is RuleStatus.ACTIVE
    return "The rule is active." if is_active else f"The rule waits in the queue. {rule.flag or ''}"


def _set_pitfall_muted(muted: bool, tenant: Tenant, fields: FormFields, actor: str) -> str:
    return _MUTE_MESSAGES[tenant.pitfalls.set_muted(fields["id"], actor, fields["reason"], is_muted=muted).status]


ACTIONS: dict[str, Callable[[Tenant, FormFields, str], str]] = {
    "approve": _approve_candidate,
    "revise": _revise_skill,
    "reject": _reject_candidate,
    "retire": partial(_decide_on_skill, Ruling.RETIRE),
    "restore": partial(_decide_on_skill, Ruling.RESTORE),
    "keep": partial(_decide_on_skill, Ruling.KEEP),
    "validate": _validate_rule,
    "remove": _remove_rule,
    "restore-rule": _restore_rule,
    "define": _define_rule,
    "mute": partial(_set_pitfall_muted, True),
    "unmute": partial(_set_pitfall_muted, False),
}
