"""Builds Claude Code transcript records. `number` determines a record's uuid and timestamp."""

from tests.support.logs import format_timestamp, format_uuid


def build_record(number, record_type, **fields):
    return {
        "type": record_type,
        "uuid": format_uuid(number),
        "sessionId": "main",
        "timestamp": format_timestamp(number),
        "cwd": "/app",
        **fields,
    }


def build_user(number, content, **fields):
    return build_record(number, "user", message={"role": "user", "content": content}, **fields)


def build_assistant(number, *blocks, message_id=None, usage=None, **fields):
    message = {"id": message_id or f"msg_{number}", "model": "big", "content": list(blocks), "usage": usage}
    return build_record(number, "assistant", message=message, **fields)


def build_text(text):
    return {"type": "text", "text": text}


def build_tool_use(call_id, name, **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def build_bash(call_id, command, **arguments):
    return build_tool_use(call_id, "Bash", command=command, **arguments)


def build_result(number, call_id, content, is_error=False, **fields):
    block = {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}
    return build_user(number, [block], **fields)
