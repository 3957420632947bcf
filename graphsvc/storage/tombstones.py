"""Checks incoming sessions against tombstones, which keep forgotten sessions and their forks out of the graph."""

from collections.abc import Container, Iterable, Sequence

from graphsvc.domain.erasure import list_blocking_tombstones, list_tombstones
from graphsvc.domain.sessions import PLAIN_AGENT, Session
from graphsvc.storage.database import Transaction


def find_tombstones(transaction: Transaction, tenant: str, ids: Iterable[str]) -> set[str]:
    return {row["id"] for row in transaction.run("erasure/find_tombstones", tenant=tenant, ids=list(ids))}


def find_forgotten(
    transaction: Transaction, tenant: str, sessions: Sequence[Session], stored_ids: Container[str]
) -> set[int]:
    """Return the indexes of the `sessions` that a tombstone blocks."""
    if not transaction.run("erasure/has_tombstones", tenant=tenant)[0]["found"]:
        return set()
    blocking = [list_blocking_tombstones(session) for session in sessions]
    stored_tombstones = find_tombstones(transaction, tenant, set().union(*blocking))
    blocked: set[int] = set()
    while indexes := {index for index, tombstones in enumerate(blocking) if tombstones & stored_tombstones} - blocked:
        blocked |= indexes
        # A blocked fork gets tombstones too, which block its own forks. A stored session must never get any.
        forks = [sessions[index] for index in indexes if sessions[index].agent != PLAIN_AGENT]
        inherited = {
            tombstone for fork in forks if fork.id not in stored_ids for tombstone in list_tombstones(fork)
        } - stored_tombstones
        transaction.run("erasure/create_tombstones", tenant=tenant, ids=list(inherited))
        stored_tombstones |= inherited
    return blocked
