"""The interface that each kind of job implements."""

from collections.abc import Collection, Sequence
from typing import Protocol

import msgspec

from graphsvc.distillation.models import Backlog, Job, JobKind, Verification


class JobHandler(Protocol):
    """Reads one tenant's evidence. An evidence id is a hash, and evidence with an `EvidenceReceipt` is never offered.

    A `project` of None means all projects."""

    @property
    def kind(self) -> JobKind: ...

    def measure_backlog(self, project: str | None) -> list[Backlog]:
        """Return one entry for each project that has evidence without a receipt."""

    def select_evidence(self, project: str | None, leased_ids: Collection[str]) -> list[str]:
        """Return the ids of the most valuable evidence that fits in one job, or none. Its work must be bounded."""

    def render_prompt(self, job: Job) -> str:
        """Return a prompt of at most `MAX_PROMPT_BYTES`, without any evidence that was forgotten since the lease."""

    def verify_answer(self, job: Job, items: Sequence[msgspec.Raw], actor: str, now: float) -> Verification:
        """It runs under the tenant's lock, and must not write."""

    def finish_job(self, job: Job) -> None:
        """Update any index of waiting evidence. The receipts of `job` are already stored."""
