"""Stores the leases of jobs. They are not facts: an export omits them, and `forget` deletes them all."""

from collections.abc import Callable, Collection

import msgspec

from graphsvc.distillation.models import LEASE_SECONDS, Job
from graphsvc.storage.database import Database, Transaction

RETENTION_SECONDS = 7 * 24 * 3600


class JobRepository:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database, self._tenant = database, tenant

    def lease_job(self, build_job: Callable[[Collection[str]], Job | None]) -> Job | None:
        """Store and lease the job that `build_job` returns for the ids of the evidence that is leased to others.

        It runs under the tenant's lock, so two jobs never get the same evidence."""

        def run_transaction(transaction: Transaction) -> Job | None:
            transaction.run("distillation/lock_jobs", tenant=self._tenant, retention_seconds=RETENTION_SECONDS)
            leased_jobs = self._read_leased_jobs(transaction)
            if not (job := build_job({evidence_id for job in leased_jobs for evidence_id in job.evidence_ids})):
                return None
            parameters = {"id": job.id, "kind": job.kind.value, "evidence_ids": list(job.evidence_ids)}
            (row,) = transaction.run(
                "distillation/create_job", tenant=self._tenant, seconds=LEASE_SECONDS, **parameters
            )
            return msgspec.structs.replace(job, leased_until=row["leased_until"])

        return self._database.run_write_transaction(run_transaction)

    def get_last_lease_times(self) -> dict[str, float]:
        """Return the timestamp at which a job was last created, by kind."""
        rows = self._database.read("distillation/get_last_lease_times", tenant=self._tenant)
        return {row["kind"]: row["created_at"] for row in rows}

    def set_lease(self, job: Job, seconds: int) -> Job:
        """Make the lease of `job` end in `seconds`, by the database's clock."""
        rows = self._database.write("distillation/set_job_lease", tenant=self._tenant, id=job.id, seconds=seconds)
        return msgspec.structs.replace(job, leased_until=rows[0]["leased_until"] if rows else None)

    def find_job(self, job_id: str) -> Job | None:
        rows = self._database.read("distillation/find_job", tenant=self._tenant, id=job_id)
        return msgspec.convert(rows[0], Job) if rows else None

    def list_leased_jobs(self) -> list[Job]:
        return self._database.run_read_transaction(self._read_leased_jobs)

    def _read_leased_jobs(self, transaction: Transaction) -> list[Job]:
        return msgspec.convert(transaction.run("distillation/list_leased_jobs", tenant=self._tenant), list[Job])
