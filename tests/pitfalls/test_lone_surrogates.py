"""A lone surrogate, as in a truncated emoji, is replaced before mining, which hashes and stores error text as UTF-8."""

import io
import json

import msgspec
import pytest

from graphsvc.domain.sessions import Session
from graphsvc.logs import read_log, read_messages
from graphsvc.logs.decoding import decode_json
from graphsvc.safety import sanitize_session
from tests.support.advice import make_daily_sessions
from tests.support.sessions import derive, make_failed_call

COMMAND = "zap ship --to 'eu \ud83d' a\ud83d"
ERROR = "error: the region \ud83d rejects every upload"


def make_document(name):
    function = {"name": "bash", "arguments": json.dumps({"command": COMMAND})}
    messages = [
        {"role": "user", "content": "Ship it \ud83d"},
        {"role": "assistant", "tool_calls": [{"id": name, "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": name, "content": ERROR, "is_error": True},
    ]
    return {"id": name, "cwd": "/work/shop\ud83d", "messages": messages}


def read_file(name, indent=None):
    (session,) = read_log(io.BytesIO(json.dumps(make_document(name), indent=indent).encode()), "log.json").sessions
    return session


def read_indented_file(name):
    return read_file(name, indent=2)


def read_posted_messages(name):
    return read_messages(make_document(name))


def read_posted_session(name):
    (session,) = make_daily_sessions([make_failed_call(COMMAND, ERROR)], start=int(name))
    line = json.dumps(msgspec.to_builtins(session)).encode()
    return sanitize_session(decode_json(msgspec.json.Decoder(Session), line))


@pytest.mark.parametrize("read_session", [read_file, read_indented_file, read_posted_messages, read_posted_session])
def test_failure_with_lone_surrogate_is_mined(read_session):
    (pitfall,) = derive(*map(read_session, "123")).pitfalls
    assert "region \ufffd rejects" in msgspec.json.encode(pitfall).decode()
