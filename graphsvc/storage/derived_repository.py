"""The lease under which one server at a time consolidates a tenant, and the reset that starts a rebuild."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from graphsvc.domain.errors import UnavailableError
from graphsvc.storage.database import Database, Transaction
from graphsvc.storage.tenant_repository import TenantState, decode_state

LEASE_SECONDS = 120
HEARTBEAT_SECONDS = 30
STALE_MARK_BATCH_SIZE = 20_000
CLEAR_BATCH_SIZE = 500


class LeaseHeldError(UnavailableError):
    def __init__(
        self, message: str = "Another graphsvc server is consolidating this tenant. Try again when it has finished."
    ) -> None:
        super().__init__(message)


class DerivedRepository:
    def __init__(self, database: Database, tenant: str, lease_holder: str) -> None:
        self._database, self._tenant = database, tenant
        self._lease = {"tenant": tenant, "holder": lease_holder, "seconds": LEASE_SECONDS}

    @contextmanager
    def acquire_lease(self) -> Iterator[TenantState]:
        """Yield the tenant's state while holding its lease. Raises `LeaseHeldError` if another server holds it.

        A thread renews it meanwhile, because a global step can compute for longer than `LEASE_SECONDS`."""
        lease_rows = self._database.write("derived/acquire_lease", **self._lease)
        if not lease_rows:
            raise LeaseHeldError
        state, is_finished = decode_state(lease_rows[0]), threading.Event()
        # A fencing token: two containers can have the same host name and home, and so the same `lease_holder`.
        self._lease = self._lease | {"lease_count": state.lease_count}
        threading.Thread(target=self._send_heartbeats, args=(is_finished,), daemon=True).start()
        try:
            yield state
        except BaseException:
            with suppress(UnavailableError):
                self.release_lease()
            raise
        finally:
            is_finished.set()

    def renew_lease(self, transaction: Transaction) -> None:
        """Lock the tenant until `transaction` ends. Raises `LeaseHeldError` if another server has taken the lease."""
        if not transaction.run("derived/renew_lease", **self._lease):
            raise LeaseHeldError

    def release_lease(self, **result: object) -> None:
        self._database.write("derived/release_lease", **self._lease, result=result)

    def finish_consolidation(self, revision: int, *, is_follow_up: bool, has_deferred_keys: bool) -> None:
        """Release the lease. `is_follow_up` means that only decisions were completed, which is not a new change."""
        self._database.write(
            "derived/finish_consolidation",
            **self._lease,
            revision=revision,
            added_changes=int(not is_follow_up),
            has_deferred_keys=has_deferred_keys,
        )

    def clear_state(self) -> None:
        """Delete the analyses of sessions and the miners' tables, and mark every derived node as stale."""
        for query, limit in (("derived/clear_state", CLEAR_BATCH_SIZE), ("derived/mark_stale", STALE_MARK_BATCH_SIZE)):
            while self._database.run_write_transaction(partial(self._run_batch, query, limit)) == limit:
                pass

    def _send_heartbeats(self, is_finished: threading.Event) -> None:
        while not is_finished.wait(HEARTBEAT_SECONDS):
            with suppress(UnavailableError):
                self._database.run_write_transaction(self.renew_lease)

    def _run_batch(self, query: str, limit: int, transaction: Transaction) -> int:
        self.renew_lease(transaction)
        return int(transaction.run(query, tenant=self._tenant, limit=limit)[0]["node_count"])
