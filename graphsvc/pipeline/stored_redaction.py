"""Applies this release's redaction to the data that an earlier release stored."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from graphsvc.domain.sessions import Session, Turn
from graphsvc.pipeline.redaction_repository import Checkpoint, Rewriter, Rewrites, list_outdated_tenants
from graphsvc.pipeline.statement_redaction import redact_statement
from graphsvc.safety.redaction import REDACTION_VERSION
from graphsvc.safety.sanitization import sanitize_session, sanitize_turn
from graphsvc.storage.database import Database


def redact_stored_data(database: Database, schedule_store_rewrite: Callable[[], None]) -> Iterator[Checkpoint]:
    """Redact each outdated tenant, yielding a checkpoint after each batch. The next call resumes from the last one.

    Every outdated tenant needs a store rewrite, even if no node changes here: an import may already have replaced a
    turn, whose earlier text is still in the store's files.
    """
    rewrites = Rewrites(_redact_header, _redact_turn, redact_statement)
    for tenant, checkpoint in list_outdated_tenants(database, REDACTION_VERSION).items():
        schedule_store_rewrite()
        yield from Rewriter(database, tenant, rewrites).rewrite_batches(checkpoint)


def _redact_header(header: Session) -> Session:
    return replace(sanitize_session(header), id=header.id, parent_id=header.parent_id)


def _redact_turn(turn: Turn) -> Turn:
    return replace(sanitize_turn(turn), id=turn.id, origin=turn.origin)
