"""Stores API tokens as SHA-256 hashes, so that reading the graph does not reveal them."""

import hashlib
from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from graphsvc.domain.access import Role
from graphsvc.safety.callers import Caller
from graphsvc.safety.redaction import REDACTION_VERSION
from graphsvc.storage.database import Database

ID_LENGTH = 8


class TokenRecord(Struct, frozen=True):
    id: str
    tenant: str
    role: Role
    label: str | None
    created_at: datetime | None
    revoked_at: datetime | None


def add_token(database: Database, token: str, caller: Caller, label: str | None) -> None:
    """Store the hash of `token` for `caller`, creating the tenant if needed. A revoked token stays revoked."""
    database.write(
        "tokens/add_token",
        hash=_hash_token(token),
        tenant=caller.tenant,
        role=caller.role.value,
        label=label,
        redaction_version=REDACTION_VERSION,
    )


def find_caller(database: Database, token: str) -> Caller | None:
    """Return the caller of a valid `token`. It reads from the cluster's leader, because a follower may be stale."""
    rows = database.read_from_leader("tokens/find_token", hash=_hash_token(token))
    return Caller(rows[0]["tenant"], Role(rows[0]["role"]), compute_token_id(token)) if rows else None


def list_tokens(database: Database, tenant: str | None) -> list[TokenRecord]:
    records = []
    for row in database.read("tokens/list_tokens", tenant=tenant, id_length=ID_LENGTH):
        created_at, revoked_at = (row[name] and row[name].to_native() for name in ("created_at", "revoked_at"))
        records.append(TokenRecord(row["id"], row["tenant"], Role(row["role"]), row["label"], created_at, revoked_at))
    return records


def revoke_token(database: Database, token_id: str) -> bool:
    return len(token_id) == ID_LENGTH and bool(database.write("tokens/revoke_token", id=token_id))


def find_invalid_tokens(database: Database, tokens: Iterable[str]) -> list[str]:
    by_hash = {_hash_token(token): token for token in tokens}
    valid = {row["hash"] for row in database.read("tokens/find_valid_tokens", hashes=list(by_hash))}
    return [token for digest, token in by_hash.items() if digest not in valid]


def compute_token_id(token: str) -> str:
    return _hash_token(token)[:ID_LENGTH]


def _hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
