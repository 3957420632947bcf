"""The JSON shapes of Claude Code's transcript records. Undeclared fields are skipped when decoding."""

from msgspec import Raw, Struct

from graphsvc.logs.content import Content
from graphsvc.logs.usage import Usage


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: Content = None
    usage: Usage | None = None


class ToolReport(Struct, gc=False, rename="camel"):
    interrupted: bool | None = None
    background_task_id: str | None = None
    return_code_interpretation: str | None = None
    agent_id: str | None = None
    status: str | int | None = None


class Attachment(Struct, gc=False, rename="camel"):
    type: str = ""
    prompt: Content = None
    command_mode: str | None = None


class Origin(Struct, gc=False):
    kind: str | None = None


class Fork(Struct, gc=False, rename="camel"):
    session_id: str | None = None
    message_uuid: str | None = None


class Record(Struct, gc=False, rename="camel"):
    type: str = ""
    subtype: str | None = None
    entrypoint: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str | None = None
    timestamp: str | float | None = None
    cwd: str | None = None
    git_branch: str | None = None
    is_sidechain: bool | None = None
    agent_id: str | None = None
    forked_from: Fork | None = None
    message: Message | None = None
    attachment: Attachment | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    team_name: str | None = None
    origin: Origin | str | None = None
    prompt_source: str | None = None
    plan_content: str | None = None
    tool_use_result: ToolReport | str | list[Raw] | None = None
    tool_denial_kind: str | None = None
    operation: str | None = None
    content: Content = None
    data: Raw = Raw()
