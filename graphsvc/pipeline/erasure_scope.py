"""Determines which sessions and statements `forget` must remove for a session or a project."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from graphsvc.analysis.projects.directories import get_path_key
from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.distillation.models import EvidenceReceipt
from graphsvc.domain.declarations import DependencyDeclaration
from graphsvc.domain.erasure import FORGOTTEN_TEXT
from graphsvc.domain.errors import NotFoundError
from graphsvc.domain.projects import Project, ProjectNameBinding, hash_address
from graphsvc.domain.statements import Statement
from graphsvc.entities.models import Extraction
from graphsvc.entities.project_references import find_declaration_projects
from graphsvc.llm.models import ModelReply
from graphsvc.pipeline.erasure_repository import ErasureSources
from graphsvc.pipeline.extracted_operations import ExtractedOperation
from graphsvc.pipeline.project_references import iterate_referenced_names
from graphsvc.recurrence.models import RequestEmbedding, SessionAnnotation
from graphsvc.rules.advice import Advice
from graphsvc.rules.evidence import Citation, Documentation, ProposedText
from graphsvc.rules.models import Move, Rule, RuleChange, RuleContent, RuleOrigin, RuleOutcome
from graphsvc.skills.models import (
    CandidateDescription,
    Decision,
    Draft,
    Ruling,
    Signature,
    SkillOutcome,
    Version,
)
from graphsvc.skills.notes import DraftSources, Note, compute_extracted_note_id
from graphsvc.skills.written import WrittenSkill


class ErasureScope:
    """The ids to erase. A session's whole lineage is included, since a fork copies its parent's turns.

    Rejections and removals that quote erased text are listed in `replacements` without that text, and stay in
    force.
    """

    def __init__(
        self,
        sources: ErasureSources,
        statements: list[Statement],
        removed_rules: list[Rule],
        session_id: str | None,
        project: str | None,
    ) -> None:
        self._project_index = ProjectIndex(sources.projects)
        self._resolve_project_name = self._project_index.resolve_name
        self._project = project and self._resolve_project_name(project)
        assignments = sources.assignments
        roots = {
            assignment.root_id
            for assignment in assignments
            if assignment.project == self._project or session_id in (assignment.session_id, assignment.root_id)
        }
        self.session_ids = [assignment.session_id for assignment in assignments if assignment.root_id in roots]
        self._lineage_ids = {*roots, *self.session_ids, *filter(None, [session_id])}

        self._kept_episode_ids = {
            key for assignment in assignments if assignment.root_id not in roots for key in assignment.episode_ids
        }
        self._kept_embedding_ids = {key for key, root_ids in sources.root_ids_by_request.items() if root_ids - roots}
        self.cluster_ids = {
            key for key, episode_ids in sources.episode_ids_by_cluster.items() if episode_ids - self._kept_episode_ids
        }

        operations = [
            statement
            for statement in statements
            if isinstance(statement, ExtractedOperation) and self._is_in_scope(statement)
        ]
        self._extracted_texts = {text for operation in operations for text in _extract_strings(operation)}
        notes = {
            statement.id for statement in statements if isinstance(statement, Note) and self._is_in_scope(statement)
        }
        self.draft_ids = {
            statement.draft_id
            for statement in statements
            if isinstance(statement, DraftSources) and notes & set(statement.source_ids)
        } | {statement.id for statement in statements if isinstance(statement, Draft) and self._is_in_scope(statement)}

        self._cited_rule_ids = {
            statement.rule_id
            for statement in statements
            if isinstance(statement, Citation | Documentation) and self._is_in_scope(statement)
        }
        # Without its receipt, the remaining evidence of an erased answer is offered again.
        self._reopened_ids = {
            statement.cluster_id
            for statement in statements
            if isinstance(statement, WrittenSkill) and self._is_in_scope(statement)
        }
        erased_advice = [item for item in statements if isinstance(item, Advice) and self._is_in_scope(item)]
        decided_ids = {statement.rule_id for statement in statements if isinstance(statement, RuleChange)}
        self._reopened_ids.update(
            key for item in erased_advice if item.rule_id not in decided_ids for key in item.pitfall_ids
        )
        scoped_ids = [
            statement.id
            for statement in statements
            if self._is_in_scope(statement) or self._is_draft_in_scope(statement)
        ]
        rejections = self._find_rejections(sources, statements, roots)
        removed_rule_ids = {rule.id for rule in removed_rules if self._is_removed_rule_in_scope(rule)}
        rule_changes = [
            statement
            for statement in statements
            if isinstance(statement, RuleChange)
            and statement.rule_id in removed_rule_ids
            and statement != erase_rule_text(statement)
        ]
        if not (self.session_ids or scoped_ids or (project and rule_changes)):
            raise NotFoundError(
                f"There is no project named {project!r}. `graphsvc project list` shows them."
                if project
                else f"No stored session has the id {session_id}."
            )
        quoting_statements: list[Statement] = [
            *rejections,
            *rule_changes,
            *filter(self._can_quote_erased_text, statements),
        ]
        erased_ids = {*scoped_ids, *(statement.id for statement in quoting_statements)}
        kept_names = {assignment.project for assignment in assignments if assignment.root_id not in roots}
        emptied_names = {assignment.project for assignment in assignments} - kept_names
        unused_binding_ids, bindings = self._plan_name_bindings(
            [project for project in sources.projects if project.name in {*emptied_names, self._project}],
            [statement for statement in statements if statement.id not in erased_ids],
        )
        self.statement_ids = sorted(erased_ids | unused_binding_ids)
        self.replacements: tuple[Statement, ...] = (
            *map(erase_decision_text, rejections),
            *(erase_rule_text(change) for change in rule_changes if change.move is Move.REMOVE),
            *(advice.erase_text() for advice in erased_advice if advice.rule_id in decided_ids),
            *bindings,
        )

    def _plan_name_bindings(
        self, erased_projects: list[Project], kept_statements: list[Statement]
    ) -> tuple[set[str], list[ProjectNameBinding]]:
        """Return the ids of the bindings to erase, and a binding with hashed addresses for each name still in use.

        Without one, a namesake could take the name of an erased project, and with it the approved rules and skills.
        """
        referenced_names = set(iterate_referenced_names(kept_statements))
        stored = {binding.name: binding for binding in kept_statements if isinstance(binding, ProjectNameBinding)}
        unused_ids, bindings = set(), {}
        for project in erased_projects:
            addresses = project.remotes or tuple(map(get_path_key, (*project.roots, *project.checkouts)))
            for name in (project.name, *project.former_names):
                owners = self._project_index.expand_name(name)
                if name not in referenced_names:
                    unused_ids.update([stored[name].id] if name in stored else [])
                elif name in stored or owners == [project.name]:
                    hashes = map(hash_address, stored[name].addresses if name in stored else addresses)
                    bindings[name] = ProjectNameBinding(name, tuple(dict.fromkeys(hashes)))
        return unused_ids, list(bindings.values())

    def _find_rejections(self, sources: ErasureSources, statements: list[Statement], roots: set[str]) -> list[Decision]:
        """Return the rejections that hold a proposal's text, except those known to come from sessions that are kept."""
        projects = {assignment.project for assignment in sources.assignments if assignment.root_id in roots} | {
            self._project
        }
        signatures = {
            cluster.id: Signature(tuple(cluster.required_actions), cluster.request_terms)
            for cluster in sources.clusters
        }
        signatures |= {statement.id: statement.signature for statement in statements if isinstance(statement, Draft)}
        forgotten_ids = self.cluster_ids | self.draft_ids

        def may_quote(skill_id: str, version: Version) -> bool:
            source_ids = {
                key
                for key, signature in signatures.items()
                if key == skill_id or version.signature.compute_similarity(signature)
            }
            if not source_ids.isdisjoint(forgotten_ids) or any(map(self._is_erased_project, version.projects)):
                return True
            return not source_ids and not (
                version.projects and projects.isdisjoint(map(self._resolve_project_name, version.projects))
            )

        return [
            statement
            for statement in statements
            if isinstance(statement, Decision)
            and statement.ruling is not Ruling.APPROVE
            and statement.version
            and statement != erase_decision_text(statement)
            and may_quote(statement.skill_id, statement.version)
        ]

    def _is_removed_rule_in_scope(self, rule: Rule) -> bool:
        content = rule.content
        if self._is_erased_project(content.project) or self._lineage_ids & {
            *rule.session_ids,
            *(change.source for change in rule.changes),
        }:
            return True
        if content.origin is RuleOrigin.EXTRACTION:
            return content.text in self._extracted_texts
        # No stored session contains the correction any longer, so its source is unknown.
        return content.origin is RuleOrigin.CORRECTION and not rule.session_ids

    def _is_in_scope(self, statement: Statement) -> bool:
        match statement:
            case (
                SessionAnnotation(session_id=session) | SkillOutcome(session_id=session) | RuleOutcome(occasion=session)
            ):
                return session in self._lineage_ids
            case Citation(session_id=session):
                return session in self._lineage_ids
            case WrittenSkill(session_ids=session_ids):
                return not self._lineage_ids.isdisjoint(session_ids)
            case Advice(root_ids=root_ids, project=project):
                return not self._lineage_ids.isdisjoint(root_ids) or self._is_erased_project(project)
            case EvidenceReceipt(evidence_id=evidence_id):
                return evidence_id in self._reopened_ids
            case Documentation(line=line):
                return line.session_id in self._lineage_ids
            case ExtractedOperation(source=source):
                return source.session_id in self._lineage_ids or self._is_erased_project(source.project)
            case DependencyDeclaration():
                return find_declaration_projects(statement, self._project_index) == [self._project]
            case Note(id=statement_id, text=text, project=project, action_type=step):
                is_from_session = bool(step) and any(
                    statement_id == compute_extracted_note_id(root, step) for root in self._lineage_ids
                )
                return is_from_session or text in self._extracted_texts or self._is_erased_project(project)
            case Draft(steps=steps, quotes=quotes, project=project):
                is_extracted = self._extracted_texts.issuperset(steps) or not self._extracted_texts.isdisjoint(quotes)
                return is_extracted or self._is_erased_project(project)
            case RuleChange(move=Move.PROPOSE, content=content, source=root) if content:
                is_extracted = content.origin is RuleOrigin.EXTRACTION and content.text in self._extracted_texts
                return root in self._lineage_ids or is_extracted or self._is_erased_project(content.project)
        return False

    def _is_draft_in_scope(self, statement: Statement) -> bool:
        return (statement.draft_id if isinstance(statement, DraftSources) else statement.id) in self.draft_ids

    def _can_quote_erased_text(self, statement: Statement) -> bool:
        """Return whether `statement` is a model's output that is not known to come from kept sessions."""
        match statement:
            case ProposedText(rule_id=rule_id):
                return rule_id in self._cited_rule_ids
            case Extraction(episode_id=episode_id):
                return episode_id not in self._kept_episode_ids
            case RequestEmbedding(wording_id=request_id):
                return request_id not in self._kept_embedding_ids
        return isinstance(statement, ModelReply | CandidateDescription)

    def _is_erased_project(self, name: str | None) -> bool:
        return bool(name and self._resolve_project_name(name) == self._project)


def _extract_strings(operation: ExtractedOperation) -> Iterator[str]:
    try:
        pending = [msgspec.json.decode(operation.properties)]
    except msgspec.DecodeError:
        return
    while pending:
        value = pending.pop()
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str) and value.strip():
            yield value.strip()


def erase_decision_text(decision: Decision) -> Decision:
    """Remove the text of `decision`. It still applies to the same procedure, by its id and its hashed signature."""
    if not (version := decision.version):
        return decision
    name = f"forgotten-{decision.skill_id[:8]}"
    return replace(
        decision, version=Version(name, FORGOTTEN_TEXT, version.form, (), version.signature.hash_terms(), (), ())
    )


def erase_rule_text(change: RuleChange) -> RuleChange:
    """Remove the text of `change`. It still applies to the same rule, since a rule's id is a hash."""
    return replace(
        change, content=change.content and RuleContent(FORGOTTEN_TEXT, origin=change.content.origin), source=None
    )
