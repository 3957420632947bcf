"""Builds the lines of a Codex rollout. `second` is a line's time offset."""

import json

from tests.support.logs import format_timestamp, format_uuid


def build_line(type_name, payload, second=0, **fields):
    return {"timestamp": format_timestamp(second), "type": type_name, "payload": payload, **fields}


def build_metadata(thread="thread", **fields):
    return build_line(
        "session_meta", {"id": thread, "timestamp": format_timestamp(0), "cwd": "/app", "source": "cli", **fields}
    )


def build_event(type_name, second=0, **fields):
    return build_line("event_msg", {"type": type_name, **fields}, second)


def build_item(type_name, second=0, **fields):
    return build_line("response_item", {"type": type_name, **fields}, second)


def build_completed_item(type_name, **fields):
    return build_event("item_completed", item={"type": type_name, **fields})


def build_message(role, *texts):
    return build_item("message", role=role, content=[{"type": "input_text", "text": text} for text in texts])


def build_prompt(number, prompt):
    started = build_event("task_started", number, turn_id=format_uuid(number))
    return [started, build_message("user", prompt), build_event("user_message", number, message=prompt)]


def build_call(call_id, name, **arguments):
    return build_item("function_call", call_id=call_id, name=name, arguments=json.dumps(arguments))


def build_output(call_id, text, second=0):
    return build_item("function_call_output", second, call_id=call_id, output=text)


def format_exited(code, body=""):
    return f"Chunk ID: 1a\nWall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n{body}"


def format_running(process, body=""):
    return f"Chunk ID: 1a\nWall time: 1.0 seconds\nProcess running with session ID {process}\nOutput:\n{body}"


def build_script(call_id, source):
    return build_item("custom_tool_call", call_id=call_id, name="exec", input=source)


def build_script_output(call_id, *texts, state="completed"):
    blocks = [f"Script {state}\nWall time 0.2 seconds\nOutput:\n", *texts]
    return build_output(call_id, [{"type": "input_text", "text": text} for text in blocks])
