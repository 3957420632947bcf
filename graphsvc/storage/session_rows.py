"""Converts sessions and turns to and from the properties of their nodes."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec.structs import asdict, replace

from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.session_identity import compute_turn_digest
from graphsvc.domain.session_merge import measure_progress
from graphsvc.domain.sessions import Call, Instructions, RequestUsage, Session, Turn
from graphsvc.storage.captions import format_event_caption
from graphsvc.storage.database import Row, Transaction
from graphsvc.storage.properties import convert_to_datetime, format_caption, format_iso_timestamp

_decode_calls = msgspec.json.Decoder(tuple[Call, ...]).decode
_decode_instructions = msgspec.json.Decoder(tuple[Instructions, ...]).decode
_decode_requests = msgspec.json.Decoder(tuple[RequestUsage, ...]).decode


def compute_turn_node_id(session_id: str, turn_id: str) -> str:
    return compute_content_id(session_id, turn_id)


def encode_header(header: Session) -> Row:
    row = asdict(header) | {
        "name": format_event_caption(header.started_at, header.id, header.agent),
        "started_at": convert_to_datetime(header.started_at),
    }
    del row["turns"]
    return row


def encode_turn(session_id: str, turn: Turn) -> Row:
    return asdict(turn) | {
        "id": compute_turn_node_id(session_id, turn.id),
        "log_id": turn.id,
        "session": session_id,
        "name": format_caption(turn.prompt) or "(no prompt)",
        "speaker": turn.speaker.value,
        "calls": msgspec.json.encode(turn.calls).decode(),
        "instructions": msgspec.json.encode(turn.instructions).decode(),
        "requests": msgspec.json.encode(turn.requests).decode(),
        "started_at": format_iso_timestamp(turn.started_at),
        "ended_at": format_iso_timestamp(turn.ended_at),
        "digest": compute_turn_digest(turn),
        "progress": measure_progress(turn),
    }


def read_sessions(transaction: Transaction, tenant: str, ids: Sequence[str]) -> list[Session]:
    """Return the sessions with `ids`. Each turn is a separate row, so Neo4j never holds a whole session in memory."""
    headers = [
        msgspec.convert(row["session"], Session)
        for row in transaction.run("facts/get_sessions", tenant=tenant, ids=ids)
    ]
    turns = read_turns(transaction, tenant, [header.id for header in headers], [])
    return [replace(header, turns=tuple(sorted(turns[header.id], key=_get_turn_order))) for header in headers]


def read_turns(
    transaction: Transaction, tenant: str, session_ids: list[str], turn_node_ids: list[str]
) -> defaultdict[str, list[Turn]]:
    """Return all turns of `session_ids` and the turns with `turn_node_ids`, by session id."""
    turns: defaultdict[str, list[Turn]] = defaultdict(list)
    if session_ids or turn_node_ids:
        for row in transaction.run("facts/get_turns", tenant=tenant, ids=session_ids, turn_ids=turn_node_ids):
            turns[row["session"]].append(_decode_turn(row["turn"]))
    return turns


def _get_turn_order(turn: Turn) -> tuple[float, int, str]:
    return turn.started_at or 0, turn.position, turn.id


def _decode_turn(row: Row) -> Turn:
    calls = _decode_calls(row.pop("calls"))
    instructions = _decode_instructions(row.pop("instructions", None) or "[]")
    requests = _decode_requests(row.pop("requests", None) or "[]")
    return replace(msgspec.convert(row, Turn), calls=calls, instructions=instructions, requests=requests)
