"""The union of every feature's statement types, for decoding stored statements by their tag."""

import msgspec

from graphsvc.distillation.models import EvidenceReceipt
from graphsvc.domain.declarations import DependencyDeclaration
from graphsvc.domain.erasure import ErasureRecord
from graphsvc.domain.projects import ProjectMerge, ProjectNameBinding
from graphsvc.entities.models import Alias, Extraction, LinkSettings
from graphsvc.llm.models import ModelReply, Spending
from graphsvc.pipeline.extracted_operations import ExtractedOperation
from graphsvc.pitfalls.models import Muting
from graphsvc.recurrence.models import RequestEmbedding, SessionAnnotation
from graphsvc.rules.advice import Advice
from graphsvc.rules.evidence import Citation, Documentation, ProposedText
from graphsvc.rules.models import RuleChange, RuleOutcome, RuleSettings
from graphsvc.skills.models import CandidateDescription, Decision, DecisionEvidence, Draft, SkillOutcome
from graphsvc.skills.notes import DraftSources, Note
from graphsvc.skills.written import WrittenSkill

StoredStatement = (
    Decision
    | DecisionEvidence
    | SkillOutcome
    | Draft
    | DraftSources
    | WrittenSkill
    | Note
    | RuleChange
    | RuleOutcome
    | RuleSettings
    | Citation
    | ProposedText
    | Documentation
    | Advice
    | EvidenceReceipt
    | Muting
    | ErasureRecord
    | ProjectMerge
    | ProjectNameBinding
    | DependencyDeclaration
    | Alias
    | Extraction
    | ExtractedOperation
    | LinkSettings
    | RequestEmbedding
    | ModelReply
    | SessionAnnotation
    | Spending
    | CandidateDescription
)

STATEMENT_DECODER: msgspec.json.Decoder[StoredStatement] = msgspec.json.Decoder(StoredStatement)

REVIEW_TYPES = (Decision, SkillOutcome, RuleChange, RuleOutcome, Citation, ProposedText, Documentation, Advice, Muting)
"""These affect only pitfalls, candidates, skills and rules, and are applied in the transaction that stores them."""
BOOKKEEPING_TYPES = (
    CandidateDescription,
    EvidenceReceipt,
    DecisionEvidence,
    ModelReply,
    Spending,
    RuleSettings,
    Note,
    DraftSources,
)
"""Storing one of these starts no derivation."""
