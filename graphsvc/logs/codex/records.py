"""The JSON shapes of Codex's rollout lines. Undeclared fields are skipped when decoding."""

from typing import Any

from msgspec import Struct

from graphsvc.logs.content import Content
from graphsvc.logs.usage import Usage


class Git(Struct, gc=False):
    branch: str | None = None
    repository_url: str | None = None


class TokenInfo(Struct, gc=False):
    last_token_usage: Usage | None = None
    total_token_usage: Usage | None = None


class Item(Struct, gc=False):
    """The payload of any line type. Field names do not conflict, so one struct decodes every line in one pass."""

    type: str = ""
    id: str | None = None
    timestamp: str | float | None = None
    cwd: str | None = None
    git: Git | None = None
    source: Any = None
    thread_source: Any = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    subagent_history_start_ordinal: int | None = None
    turn_id: str | None = None
    model: str | None = None
    role: str | None = None
    content: Content = None
    message: Content = None
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Content = None
    item: Item | None = None
    command: Any = None
    exit_code: int | None = None
    aggregated_output: str | None = None
    stderr: str | None = None
    status: Any = None
    success: bool | None = None
    server: str | None = None
    tool: str | None = None
    result: Any = None
    error: Any = None
    info: TokenInfo | None = None
    usage: Usage | None = None
    response_id: str | None = None


class Line(Item, gc=False):
    """A line that wraps a `payload`. In the two oldest formats, the line itself is the item."""

    payload: Item | None = None
    ordinal: int | None = None
    session: Item | None = None
    items: list[Item] | None = None
