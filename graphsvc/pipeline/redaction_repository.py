"""Rewrites a tenant's stored sessions, turns and statements in bounded batches, from a stored checkpoint."""

from collections.abc import Callable, Iterator
from functools import partial

import msgspec

from graphsvc.domain.sessions import Session, Turn
from graphsvc.domain.statements import Statement
from graphsvc.pipeline.statement_types import STATEMENT_DECODER
from graphsvc.skills.models import Draft
from graphsvc.skills.notes import DraftSources
from graphsvc.storage.database import Database, Row, Transaction
from graphsvc.storage.fact_repository import build_statement_rows
from graphsvc.storage.session_rows import encode_header, encode_turn, read_turns

BATCH_SIZE = 100

_KINDS = ("session", "turn", "statement")


class Checkpoint(msgspec.Struct, frozen=True):
    """Progress of redaction `version`: earlier node kinds are complete, and `kind` is complete up to the id `after`."""

    version: int
    kind: str = _KINDS[0]
    after: str = ""


class Rewrites(msgspec.Struct, frozen=True):
    """An idempotent rewrite function for each node kind. `header` and `turn` must preserve the id."""

    header: Callable[[Session], Session]
    turn: Callable[[Turn], Turn]
    statement: Callable[[Statement], Statement]


def list_outdated_tenants(database: Database, version: int) -> dict[str, Checkpoint]:
    checkpoints = {}
    for row in database.read("redaction/list_outdated_tenants", version=version):
        stored = row["checkpoint"] and msgspec.json.decode(row["checkpoint"], type=Checkpoint)
        checkpoints[row["name"]] = stored if stored and stored.version == version else Checkpoint(version)
    return checkpoints


class Rewriter:
    def __init__(self, database: Database, tenant: str, rewrites: Rewrites) -> None:
        self._database, self._tenant, self._rewrites = database, tenant, rewrites

    def rewrite_batches(self, start: Checkpoint) -> Iterator[Checkpoint]:
        """Rewrite from `start`, yielding a checkpoint after each batch. Finally store `start.version` on the tenant."""
        for kind in _KINDS[_KINDS.index(start.kind) :]:
            after = start.after if kind == start.kind else ""
            while ids := self._list_ids(kind, after):
                # Most batches need no change, and those do not take the tenant's lock.
                if self._database.run_read_transaction(partial(self._find_changes, kind, ids)):
                    self._database.run_write_transaction(partial(self._write_changes, kind, ids))
                after = ids[-1]
                checkpoint = Checkpoint(start.version, kind, after)
                self._save_progress(msgspec.json.encode(checkpoint).decode(), None)
                yield checkpoint
        self._save_progress(None, start.version)

    def _list_ids(self, kind: str, after: str) -> list[str]:
        rows = self._database.read(f"redaction/list_{kind}_ids", tenant=self._tenant, after=after, limit=BATCH_SIZE)
        return [row["id"] for row in rows]

    def _save_progress(self, checkpoint: str | None, version: int | None) -> None:
        self._database.write("redaction/save_progress", tenant=self._tenant, checkpoint=checkpoint, version=version)

    def _find_changes(self, kind: str, ids: list[str], transaction: Transaction) -> dict[str, Row]:
        """Return the new row of each node in `ids` that the rewrite changes, keyed by its stored id."""
        if kind == "statement":
            return self._find_statement_changes(ids, transaction)
        if kind == "session":
            stored = transaction.run("facts/get_sessions", tenant=self._tenant, ids=ids)
            headers = [msgspec.convert(row["session"], Session) for row in stored]
            rows = [encode_header(new) for old in headers if (new := self._rewrites.header(old)) != old]
        else:
            rows = [
                encode_turn(session_id, new_turn)
                for session_id, turns in read_turns(transaction, self._tenant, [], ids).items()
                for turn in turns
                if (new_turn := self._rewrites.turn(turn)) != turn
            ]
        return {row["id"]: row for row in rows}

    def _find_statement_changes(self, ids: list[str], transaction: Transaction) -> dict[str, Row]:
        changes: dict[str, Statement] = {}
        for node_id, old in self._read_statements(ids, transaction).items():
            if (new := self._rewrites.statement(old)) == old:
                continue
            changes[node_id] = new
            if isinstance(old, Draft) and new.id != old.id:
                # A draft's id hashes its steps, and `forget` finds the draft through its sources.
                for sources_id, sources in self._read_statements([DraftSources(old.id, ()).id], transaction).items():
                    if isinstance(sources, DraftSources):
                        changes[sources_id] = DraftSources(new.id, sources.source_ids)
        return dict(zip(changes, build_statement_rows(list(changes.values())), strict=True))

    def _read_statements(self, ids: list[str], transaction: Transaction) -> dict[str, Statement]:
        rows = transaction.run("redaction/get_statements", tenant=self._tenant, ids=ids)
        return {row["id"]: STATEMENT_DECODER.decode(row["content"]) for row in rows}

    def _write_changes(self, kind: str, ids: list[str], transaction: Transaction) -> None:
        run = partial(transaction.run, tenant=self._tenant)
        # A statement's id can change, so every server must drop the statements that it holds in memory.
        state = run("tenants/reset_revision" if kind == "statement" else "facts/increment_revision")[0]
        forgotten_ids, changes = set(state.get("unswept") or ()), self._find_changes(kind, ids, transaction)
        rows = [row for row in changes.values() if row.get("session", row["id"]) not in forgotten_ids]
        if kind == "statement":
            run("redaction/delete_statements", ids=list(changes))
        elif kind == "turn":
            run("redaction/touch_sessions", ids=list({row["session"] for row in rows}), revision=state["revision"])
        run(f"facts/write_{kind}s", rows=rows, revision=state["revision"])
