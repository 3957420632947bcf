"""`Client`, which combines the operations of every feature."""

from graphsvc.client.admin import AdminOperations
from graphsvc.client.distillation import DistillationOperations
from graphsvc.client.entities import EntityOperations
from graphsvc.client.ingestion import IngestionOperations
from graphsvc.client.pitfalls import PitfallOperations
from graphsvc.client.preflight import PreflightOperations
from graphsvc.client.projects import ProjectOperations
from graphsvc.client.recurrence import RecurrenceOperations
from graphsvc.client.reports import ReportOperations
from graphsvc.client.rules import RuleOperations
from graphsvc.client.sessions import SessionOperations
from graphsvc.client.skills import SkillOperations
from graphsvc.client.status import StatusOperations
from graphsvc.client.tokens import TokenOperations


class Client(
    AdminOperations,
    DistillationOperations,
    EntityOperations,
    IngestionOperations,
    PitfallOperations,
    PreflightOperations,
    ProjectOperations,
    RecurrenceOperations,
    ReportOperations,
    RuleOperations,
    SessionOperations,
    SkillOperations,
    StatusOperations,
    TokenOperations,
):
    """A thread-safe client of one graphsvc service.

    Results are dicts whose keys are the service's field names. Failures raise an error of `graphsvc.domain.errors`.
    """
