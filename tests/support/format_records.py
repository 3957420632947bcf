"""Made-up logs of Gemini CLI, OpenCode, Copilot CLI, pi, Cursor, ATIF, OpenAI Responses and OpenTelemetry."""

import json
import sqlite3

from tests.support.logs import format_timestamp, format_uuid

PROMPT = "Test the café"
COMMAND = "make check"
OUTPUT = "2 failed"
START_TIME = 1_772_359_200

GEMINI_HEADER = {"sessionId": "g1", "projectHash": "0", "startTime": format_timestamp(0)}


def build_gemini_prompt(message_id, text):
    return {"id": message_id, "timestamp": format_timestamp(1), "type": "user", "content": [{"text": text}]}


def build_gemini_call(message_id, status="success", command=COMMAND, **response):
    call = {"id": f"call-{message_id}", "name": "run_shell_command", "args": {"command": command}, "status": status}
    call["result"] = [{"functionResponse": {"response": response}}]
    tokens = {"input": 100, "cached": 60, "output": 5, "thoughts": 2}
    return {"id": message_id, "timestamp": format_timestamp(2), "type": "gemini", "tokens": tokens, "toolCalls": [call]}


def build_gemini_lines(command=COMMAND, output=OUTPUT):
    text = f"<untrusted_context>\nOutput: {output}\nExit Code: 2\nProcess Group PGID: 9\n</untrusted_context>"
    return [GEMINI_HEADER, build_gemini_prompt("m1", PROMPT), build_gemini_call("m2", command=command, output=text)]


def build_gemini_document(command=COMMAND, output=OUTPUT):
    header, *messages = build_gemini_lines(command, output)
    return [header | {"messages": messages}]


def build_opencode_export(command=COMMAND, output=OUTPUT, **state):
    state = {"status": "completed", "input": {"command": command}, "output": output, "metadata": {"exit": 2}} | state
    texts = [{"type": "text", "text": PROMPT}, {"type": "text", "text": "Read a file", "synthetic": True}]
    tokens = {"input": 40, "output": 5, "reasoning": 2, "cache": {"read": 60, "write": 0}}
    time = {"created": START_TIME * 1000}
    messages = [
        {"info": {"id": "m1", "role": "user", "time": time}, "parts": texts},
        {
            "info": {"id": "m2", "role": "assistant", "time": time, "tokens": tokens},
            "parts": [{"type": "tool", "tool": "bash", "callID": "c1", "state": state}],
        },
    ]
    return [{"info": {"id": "ses_1", "directory": "/srv/cafe", "time": time}, "messages": messages}]


def create_opencode_store(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(path)
    database.executescript("""
        PRAGMA journal_mode = WAL;
        CREATE TABLE session (id, directory, parent_id, time_created);
        CREATE TABLE message (id, session_id, time_created, data);
        CREATE TABLE part (id, message_id, session_id, data);
        CREATE INDEX message_session ON message (session_id);
        CREATE INDEX part_session ON part (session_id);
    """)
    return database


def insert_opencode_session(database, session_id, export):
    database.execute("INSERT INTO session VALUES (?, ?, NULL, ?)", [session_id, "/srv/cafe", START_TIME * 1000])
    for message in reversed(export["messages"]):
        info = message["info"]
        database.execute("INSERT INTO message VALUES (?, ?, 0, ?)", [info["id"], session_id, json.dumps(info)])
        for number, part in enumerate(message["parts"]):
            database.execute("INSERT INTO part VALUES (?, ?, ?, ?)", [number, info["id"], session_id, json.dumps(part)])
    database.commit()


def build_atif_trajectory(command=COMMAND, output=OUTPUT):
    step = {
        "source": "agent",
        "tool_calls": [{"tool_call_id": "c1", "function_name": "bash", "arguments": {"command": command}}],
        "observation": {"results": [{"source_call_id": "c1", "content": f"Exit code: 2\nOutput:\n{output}"}]},
        "metrics": {"prompt_tokens": 100, "cached_tokens": 60, "completion_tokens": 7},
    }
    steps = [{"source": "system", "message": "Be brief"}, {"source": "user", "message": PROMPT}, step]
    return [{"schema_version": "ATIF-v1.7", "session_id": "run", "agent": {"name": "tester"}, "steps": steps}]


def build_responses_requests(command=COMMAND, output=OUTPUT):
    call = {"type": "shell_call", "id": "sh_1", "call_id": "c1", "action": {"commands": [command]}}
    run = {"stdout": output, "stderr": "", "outcome": {"type": "exit", "exit_code": 2}}
    result = {"type": "shell_call_output", "call_id": "c1", "output": [run]}
    usage = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 7}
    reply = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "It fails"}]}
    return [
        {"request": {"input": PROMPT}, "response": {"id": "resp_1", "output": [call], "usage": usage}},
        {
            "request": {"input": [result], "previous_response_id": "resp_1"},
            "response": {"id": "resp_2", "output": [reply]},
        },
    ]


def build_chained_response(number, previous_number):
    request = {"input": f"Question {number}", "previous_response_id": f"resp_{previous_number}"}
    output = [{"type": "message", "role": "assistant", "content": f"Answer {number}"}]
    return {"request": request, "response": {"id": f"resp_{number}", "output": output, "usage": {"input_tokens": 1}}}


def build_span(number, operation, attributes, parent=None, trace="t1", **fields):
    def encode_value(value):
        if isinstance(value, int):
            return {"intValue": str(value)}
        return {"stringValue": value if isinstance(value, str) else json.dumps(value)}

    attributes = {"operation.name": operation} | attributes
    return {
        "traceId": trace,
        "spanId": f"s{number}",
        "parentSpanId": f"s{parent}" if parent else "",
        "startTimeUnixNano": str((START_TIME + number) * 10**9),
        "attributes": [{"key": f"gen_ai.{key}", "value": encode_value(value)} for key, value in attributes.items()],
        **fields,
    }


def build_otlp_export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def build_input_attributes(*prompts):
    return {"input.messages": [{"role": "user", "parts": [{"type": "text", "content": text}]} for text in prompts]}


def build_otel_spans(command=COMMAND, output=OUTPUT):
    part = {"type": "tool_call", "id": "c1", "name": "bash", "arguments": {"command": command}}
    usage = {"usage.input_tokens": 100, "usage.cache_read.input_tokens": 60, "usage.output_tokens": 7}
    chat = build_span(
        1,
        "chat",
        build_input_attributes(PROMPT) | usage | {"output.messages": [{"role": "assistant", "parts": [part]}]},
    )
    result = {"exit_code": 2, "stdout": output}
    tool = build_span(2, "execute_tool", {"tool.name": "bash", "tool.call.id": "c1", "tool.call.result": result})
    return [build_otlp_export(tool, chat), build_otlp_export(tool)]


def build_copilot_event(second, event_type, agent_id=None, **data):
    event = {"type": event_type, "data": data, "id": format_uuid(second), "timestamp": format_timestamp(second)}
    return event | ({"agentId": agent_id} if agent_id else {})


def build_copilot_start(session_id="c1", **context):
    context = {"cwd": "/srv/cafe"} | context
    return build_copilot_event(0, "session.start", sessionId=session_id, startTime=format_timestamp(0), context=context)


def build_copilot_call(second, call_id, tool, arguments, **data):
    tool_request = {"toolCallId": call_id, "name": tool, "arguments": arguments}
    return build_copilot_event(second, "assistant.message", content="", toolRequests=[tool_request], **data)


def build_copilot_result(second, call_id, content, **data):
    data = {"toolCallId": call_id, "success": True, "result": {"content": content}} | data
    return build_copilot_event(second, "tool.execution_complete", **data)


def build_copilot_events(command=COMMAND, output=OUTPUT):
    usage = {"model": "gpt-5", "inputTokens": 100, "cacheReadTokens": 60, "outputTokens": 7, "apiCallId": "r1"}
    return [
        build_copilot_start(),
        build_copilot_event(1, "user.message", content=PROMPT),
        build_copilot_event(2, "session.usage_record", usage=usage),
        build_copilot_call(3, "t1", "bash", {"command": command}, apiCallId="r1", outputTokens=7),
        build_copilot_result(4, "t1", f"{output}\n<shellId: 0 completed with exit code 2>"),
    ]


def build_pi_header(session_id="p1", second=0, **fields):
    return {"type": "session", "id": session_id, "timestamp": format_timestamp(second), "cwd": "/srv/cafe"} | fields


def build_pi_message(second, role, content, **fields):
    message = {"role": role, "content": content} | fields
    entry = {"type": "message", "id": f"{second:08x}", "parentId": f"{second - 1:08x}"}
    return entry | {"timestamp": format_timestamp(second), "message": message}


def build_pi_call(second, call_id, tool, arguments, **fields):
    block = {"type": "toolCall", "id": call_id, "name": tool, "arguments": arguments}
    usage = {"input": 40, "output": 7, "cacheRead": 60, "cacheWrite": 0}
    return build_pi_message(second, "assistant", [block], usage=usage, **fields)


def build_pi_result(second, call_id, text, is_error=True, **fields):
    content = [{"type": "text", "text": text}]
    return build_pi_message(second, "toolResult", content, toolCallId=call_id, isError=is_error, **fields)


def build_pi_entries(command=COMMAND, output=OUTPUT):
    return [
        build_pi_header(),
        build_pi_message(1, "user", PROMPT),
        build_pi_call(2, "t1", "bash", {"command": command}),
        build_pi_result(3, "t1", f"{output}\n\nCommand exited with code 2"),
    ]


def build_cursor_prompt(prompt, time="10:00 AM (UTC)", context=""):
    timestamp = f"<timestamp>Sunday, Mar 1, 2026, {time}</timestamp>\n" if time else ""
    text = f"{context}{timestamp}<user_query>\n{prompt}\n</user_query>"
    return {"role": "user", "message": {"content": [{"type": "text", "text": text}]}}


def build_cursor_call(tool, tool_input, text="[REDACTED]"):
    content = [{"type": "text", "text": text}, {"type": "tool_use", "name": tool, "input": tool_input}]
    return {"role": "assistant", "message": {"content": content}}


def build_cursor_lines(command=COMMAND):
    call = build_cursor_call("Shell", {"command": command, "working_directory": "/srv/cafe"})
    return [build_cursor_prompt(PROMPT), call, {"type": "turn_ended", "status": "success"}]


LOG_BUILDERS = (
    build_gemini_lines,
    build_gemini_document,
    build_opencode_export,
    build_copilot_events,
    build_pi_entries,
    build_atif_trajectory,
    build_responses_requests,
    build_otel_spans,
)
