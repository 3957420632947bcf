"""Builds the rows that `cypher/skills/write_*` write."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import asdict

from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.domain.ids import compute_content_id
from graphsvc.skills.lifecycle import Skill
from graphsvc.skills.models import SKILL_MARKDOWN_PATH, Candidate, DecisionEvidence, Ruling, SkillFile
from graphsvc.storage.captions import format_event_caption, format_hashed_caption, split_long_words
from graphsvc.storage.database import Row
from graphsvc.storage.derived_writer import RowKind
from graphsvc.storage.properties import build_derived_row, compute_entity_id, convert_to_datetime, format_iso_timestamp

REFUSAL_ROWS = RowKind("refusals", "skills/write_refusals", "skills/get_refusal_digests")
CANDIDATE_ROWS = RowKind("candidates", "skills/write_candidates", "skills/get_candidate_digests", is_reviewed=True)
SKILL_ROWS = RowKind("skills", "skills/write_skills", "skills/get_skill_digests", is_reviewed=True)

_NESTED_CANDIDATE_FIELDS = (
    "signature",
    "forms",
    "quotes",
    "parameters",
    "reproduction",
    "evidence",
    "verified_commands",
)
"""A property cannot hold these, so they are in the `CachedValue` node. Every other field is a property."""


def build_candidate_row(candidate: Candidate) -> Row:
    fields = msgspec.to_builtins(candidate)
    nested = {name: fields.pop(name) for name in _NESTED_CANDIDATE_FIELDS}
    properties = fields | {
        "caption": format_hashed_caption(candidate.id, split_long_words(candidate.name)),
        "rank": candidate.rank,
        "actions": candidate.signature.required,
        "form": candidate.recommended_form.value,
        "parameter_names": [parameter.name for parameter in candidate.parameters],
        "procedure": _get_markdown(candidate.forms[candidate.recommended_form]),
        "tested_runs": candidate.reproduction.runs,
        "reproduced_runs": candidate.reproduction.whole_runs,
    }
    content = msgspec.json.encode(nested).decode()
    return build_derived_row(candidate.id, properties=properties, content=content, cluster=candidate.cluster_id)


def build_skill_row(skill: Skill, evidence: Iterable[DecisionEvidence], project_index: ProjectIndex) -> Row:
    version = skill.active_version
    properties = {
        "name": skill.name,
        "caption": format_hashed_caption(skill.id, split_long_words(skill.name)),
        "status": skill.status.value,
        "loads": len(skill.loads),
        # `rules/search_procedures` searches `procedure`, and filters by `shelf` and `projects`.
        "shelf": version and "served",
        "projects": version and project_index.expand_names(version.projects),
        "procedure": version and _get_markdown(version.files),
        "effectiveness": skill.effectiveness,
        "title": next((item.version.title for item in reversed(skill.decisions) if item.version), None),
        "cluster_id": skill.cluster_id,
        "has_drifted": skill.has_drifted,
        "has_regressed": skill.has_regressed,
        "last_used_at": convert_to_datetime(skill.loads[-1].at if skill.loads else None),
        "evidence_forgotten_at": convert_to_datetime(skill.evidence_forgotten_at),
        **{f"{name}_before": value for name, value in asdict(skill.before).items()},
        **{f"{name}_after": value for name, value in asdict(skill.after).items()},
    }
    return build_derived_row(
        skill.id,
        properties=properties,
        content=msgspec.json.encode(skill).decode(),
        cluster=skill.cluster_id,
        touches=[compute_entity_id(key) for key in skill.touches],
        versions=_build_version_rows(skill, evidence),
    )


def _get_markdown(files: Sequence[SkillFile]) -> str:
    return next(file.content for file in files if file.path == SKILL_MARKDOWN_PATH)


def _build_version_rows(skill: Skill, evidence: Iterable[DecisionEvidence]) -> list[Row]:
    """Return a row for each approved version, with the decisions and outcomes of the time when it was the latest.

    A skill with no approved version gets one row, numbered 0."""
    version_properties = [
        {
            "name": split_long_words(f"v{number} {skill.name}"),
            "number": number,
            "hash": version.hash,
            "form": version.form.value,
            "title": version.title,
            "projects": version.projects,
            "actions": version.signature.required,
            "parameter_names": [parameter.name for parameter in version.parameters],
        }
        for number, version in enumerate(skill.versions, 1)
    ] or [{"name": split_long_words(skill.name), "number": 0}]
    rows: list[Row] = [{"properties": properties, "decisions": [], "outcomes": []} for properties in version_properties]
    approval_times = [decision.at for decision in skill.decisions if decision.ruling is Ruling.APPROVE]

    def get_row_at(timestamp: float) -> Row:
        return rows[max(bisect_right(approval_times, timestamp) - 1, 0)]

    episode_ids = {item.decided_at: item.evidence.episode_ids for item in evidence if not item.is_successor}
    for decision in skill.decisions:
        ruling = decision.ruling.value
        properties: Row = {"name": ruling, "ruling": ruling, "who": decision.who, "reason": decision.reason}
        row = _build_event_row(decision.at, properties=properties, episodes=episode_ids.get(decision.at, ()))
        get_row_at(decision.at)["decisions"].append(row)
    for outcome in skill.outcomes:
        result = outcome.use.value
        properties = {
            "name": format_event_caption(outcome.at, f"{outcome.session_id} {outcome.at}", result),
            "result": result,
            "seconds": outcome.seconds,
            "tokens": outcome.tokens,
        }
        row = _build_event_row(outcome.at, properties=properties, session=outcome.session_id)
        get_row_at(outcome.at)["outcomes"].append(row)
    return rows


def _build_event_row(timestamp: float, **content: object) -> Row:
    return {"digest": compute_content_id(timestamp, content), "at": format_iso_timestamp(timestamp), **content}
