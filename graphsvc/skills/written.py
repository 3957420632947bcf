"""Skills that a model wrote and that passed verification: their statement, their cluster and their candidate."""

from collections.abc import Collection, Iterator

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.domain.ids import compute_content_id
from graphsvc.recurrence.models import Cluster
from graphsvc.skills.compiler.candidates import Refusal, build_candidate
from graphsvc.skills.compiler.procedures import Procedure
from graphsvc.skills.compiler.skill_markdown import SkillText, build_script_files, format_front_matter, sanitize_prose
from graphsvc.skills.evidence import (
    build_signature,
    collect_evidence,
    count_shared_runs,
    has_common_action,
    is_same_procedure,
)
from graphsvc.skills.models import (
    SKILL_MARKDOWN_PATH,
    Candidate,
    Evidence,
    Form,
    Quote,
    Reproduction,
    SkillFile,
    VerifiedCommand,
)
from graphsvc.skills.sources import CatalogSources


class WrittenStep(Struct, frozen=True):
    text: str
    command: str = ""
    """A shell line with `<placeholders>`, or the name of a tool. Empty for a step that is only prose."""
    is_optional: bool = False
    is_tool: bool = False
    labels: tuple[str, ...] = ()
    """The labels of the steps that `command` matched."""
    session_count: int = 0
    """The number of root sessions in which `command` succeeded."""
    is_dangerous: bool = False


class WrittenSkill(Struct, frozen=True, tag="written_skill"):
    cluster_id: str
    name: str
    title: str
    trigger: str
    steps: tuple[WrittenStep, ...]
    pitfalls: tuple[str, ...]
    check: str
    session_ids: tuple[str, ...]
    """The sessions of the runs against which it was verified. Forgetting any of them erases it."""
    supporting_quotes: tuple[Quote, ...]
    reproduction: Reproduction
    evidence: Evidence
    author: str
    written_at: float

    @property
    def id(self) -> str:
        return compute_content_id("written_skill", self.cluster_id, self.session_ids)

    @property
    def summary(self) -> str:
        return self.title

    @property
    def labels(self) -> list[str]:
        return [label for step in self.steps for label in step.labels]

    @property
    def required_labels(self) -> list[str]:
        return [label for step in self.steps if not step.is_optional for label in step.labels]


def find_current_cluster_id(skill: WrittenSkill, sources: CatalogSources) -> str | None:
    """Return the id of the cluster that is now the procedure of `skill`, which can change as logs arrive."""
    if (cluster := sources.load_clusters([skill.cluster_id], 0).get(skill.cluster_id)) and not cluster.same_as:
        return cluster.id
    ids = [item.id for item in sources.list_definitions() if has_common_action(skill.evidence, item)]
    all_runs = sources.list_episode_runs(skill.evidence.episode_ids)
    matches = []
    for other in sources.load_clusters(ids, 0).values():
        runs = [run for run in all_runs if run.cluster_id == other.id]
        if not other.same_as and is_same_procedure(skill.evidence, other, runs):
            matches.append((-count_shared_runs(skill.evidence, other, runs), other.rank, other.id))
    if matches:
        return min(matches)[-1]
    return cluster.id if cluster else None


def build_written_candidate(
    skill: WrittenSkill, cluster: Cluster, procedure: Procedure | Refusal, name: str, dependents: tuple[str, ...]
) -> Candidate:
    """If the compiler's `procedure` has the same required steps as `skill`, its back-tested script is a second form."""
    projects = [project for project, _ in cluster.statistics.sessions_by_project]
    commands = [step for step in skill.steps if step.command]
    candidate = Candidate(
        id=cluster.id,
        name=name,
        title=skill.title,
        trigger=skill.trigger,
        signature=build_signature(cluster),
        forms={Form.INSTRUCTIONS: (SkillFile(SKILL_MARKDOWN_PATH, _format_markdown(skill, name, dependents)),)},
        projects=_select_projects(skill, cluster, projects),
        quotes=skill.supporting_quotes,
        recurrence=cluster.statistics.run_count,
        cluster_id=cluster.id,
        check=skill.check,
        pitfalls=skill.pitfalls,
        dangers=tuple(step.command for step in commands if step.is_dangerous),
        dependents=dependents,
        reproduction=skill.reproduction,
        sessions=cluster.statistics.session_count,
        success_ratio=cluster.statistics.success_ratio,
        saves_minutes=cluster.statistics.avoidable_minutes,
        avoidable_calls=cluster.statistics.avoidable_calls,
        opening=next((label for label in skill.labels if label in cluster.required_actions), ""),
        evidence=collect_evidence(cluster),
        written_by=skill.author,
        verified_commands=tuple(VerifiedCommand(step.command, step.session_count) for step in commands),
    )
    if isinstance(procedure, Refusal) or [step.label for step in procedure.default_steps] != skill.required_labels:
        return candidate
    compiled = build_candidate(cluster, procedure, name, (), dependents)
    if isinstance(compiled, Refusal) or Form.SCRIPT not in compiled.forms:
        return candidate
    dangers = tuple(dict.fromkeys((*candidate.dangers, *compiled.dangers)))
    text = SkillText(
        name, skill.title, skill.trigger, skill.pitfalls, compiled.check, dependents, procedure.success_message
    )
    scripts = dict.fromkeys((Form.SCRIPT, Form.TASK), build_script_files(text, procedure.steps))
    return replace(candidate, forms=candidate.forms | scripts, parameters=compiled.parameters, dangers=dangers)


def _select_projects(skill: WrittenSkill, cluster: Cluster, projects: Collection[str]) -> tuple[str, ...]:
    """Return the projects of the runs against which `skill` was verified, or else all of `projects`."""
    verified = {trace.episode.project for trace in cluster.traces if trace.episode.session_id in skill.session_ids}
    return tuple(sorted(verified or projects))


def _format_markdown(skill: WrittenSkill, name: str, dependents: Collection[str]) -> str:
    lines = [*format_front_matter(name, sanitize_prose(skill.trigger)), "", f"# {sanitize_prose(skill.title)}"]
    sections = {
        "Steps": [line for number, step in enumerate(skill.steps, 1) for line in _format_step(number, step)],
        "Known pitfalls": [f"- {sanitize_prose(pitfall)}" for pitfall in skill.pitfalls],
        "Dependents": [f"- {sanitize_prose(text.replace('`', ''))}" for text in dependents],
        "Check": [sanitize_prose(skill.check)] if skill.check else [],
    }
    for heading, body in sections.items():
        lines += ["", f"## {heading}", "", *body] if body else []
    return "\n".join(lines) + "\n"


def _format_step(number: int, step: WrittenStep) -> Iterator[str]:
    marker = f"{number}. "
    yield f"{marker}{'(Optional) ' * step.is_optional}{sanitize_prose(step.text)}"
    if step.command:
        lines = [f"Tool: `{step.command}`"] if step.is_tool else ["```sh", step.command, "```"]
        yield from (" " * len(marker) + line for line in lines)
