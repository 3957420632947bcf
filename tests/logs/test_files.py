import codecs
import gzip
import json
from compression import zstd

import pytest

from graphsvc.domain.errors import InvalidInputError
from graphsvc.logs import json_stream
from graphsvc.logs.byte_stream import ZSTD_MAGIC
from tests.support.claude_records import build_user
from tests.support.logs import encode_jsonl, list_prompts, read_log_bytes

RECORDS = [build_user(1, "café\u2028one"), build_user(2, "two")]
TEXT = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
DATA = TEXT.encode()


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(DATA.rstrip(), id="no last newline"),
        pytest.param(codecs.BOM_UTF8 + DATA.replace(b"\n", b"\r\n"), id="BOM and CRLF"),
        pytest.param(TEXT.encode("utf-16"), id="UTF-16"),
        pytest.param(b"\n \n" + DATA.replace(b"\n", b"\n\n"), id="blank lines"),
        pytest.param("\n".join(json.dumps(record, indent=2) for record in RECORDS).encode(), id="indented"),
        pytest.param(json.dumps(RECORDS, indent=2).encode(), id="in a list"),
        pytest.param(zstd.compress(DATA), id="zstd"),
        pytest.param(zstd.compress(TEXT.encode("utf-16")), id="UTF-16 in zstd"),
        pytest.param(zstd.compress(DATA[:50]) + zstd.compress(DATA[50:]), id="two zstd frames"),
    ],
)
def test_encoding_layout_and_compression_do_not_change_the_session(data):
    (session,), log = read_log_bytes(data, "misleading.txt")
    assert (list_prompts(session), log.format, log.problems) == (["café\u2028one", "two"], "claude-code", [])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"type": "user", "mess', "not valid JSON"),
        (b"42", "Expected `object`"),
        (b'{"type": "user", "message": 3}', "message"),
        (b'{"type": "user", "cwd": "caf\xe9"}', "not UTF-8"),
        (b'{"a":' + b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("index", [0, 1, 2])
def test_invalid_line_is_counted_and_skipped(line, reason, index):
    lines = DATA.split(b"\n")[:2]
    lines.insert(index, line)
    (session,), log = read_log_bytes(b"\n".join(lines))
    (problem,) = log.problems
    assert (len(session.turns), log.broken_lines) == (2, 1)
    assert problem.startswith(f"line {index + 1}: ")
    assert reason in problem


def test_an_unknown_record_of_any_shape_is_not_broken():
    _, log = read_log_bytes(DATA + encode_jsonl({"type": "novelty", "message": 3}))
    assert (log.broken_lines, log.ignored_records) == (0, {"novelty": 1})


def test_lone_surrogates_are_replaced():
    (session,), _ = read_log_bytes(encode_jsonl(build_user(1, "cut \ud83d and whole \U0001f600")))
    assert list_prompts(session) == ["cut \ufffd and whole \U0001f600"]


def test_only_the_oversize_line_is_skipped(monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_RECORD_BYTES", 1 << 20)
    (session,), log = read_log_bytes(
        encode_jsonl(build_user(1, "x" * 600_000), build_user(2, "x" * 2_000_000), build_user(3, "last"))
    )
    assert ([turn.prompt[-4:] for turn in session.turns], log.broken_lines) == (["xxxx", "last"], 1)


def test_log_without_content_is_reported():
    sessions, log = read_log_bytes(encode_jsonl({"type": "summary", "summary": "x", "leafUuid": "u"}))
    assert (sessions, log.problems) == ([], ["no prompt or tool call was found"])


INVALID_FILES = {
    "empty": b" \n",
    "not valid JSON": b"Dear diary",
    "line 3: not valid JSON": b'{\n "messages": [\n  {"role": ',
    "not a log of": encode_jsonl({"name": "package"}),
    "Jaeger": encode_jsonl({"data": [{"traceID": "t"}]}),
    "codex exec": encode_jsonl({"type": "thread.started"}),
    "Claude Code's list": encode_jsonl({"display": "hi", "timestamp": 1, "project": "/app", "sessionId": "s"}),
    "Codex's list": encode_jsonl({"session_id": "s", "ts": 1, "text": "hi"}),
    "sidecar": encode_jsonl({"agentType": "Explore"}),
    "SQLite": b"SQLite format 3\0",
    "gzip": gzip.compress(DATA),
    "truncated": zstd.compress(DATA)[:-5],
    "corrupt": ZSTD_MAGIC + b"\xff" * 40,
    "zstd data is corrupt": zstd.compress(DATA) + b"trailing bytes",
    "expands": zstd.compress(b" " * (40 << 20)),
}


@pytest.mark.parametrize("reason", INVALID_FILES)
def test_a_file_that_cannot_be_read_names_the_reason(reason):
    with pytest.raises(InvalidInputError, match=reason):
        read_log_bytes(INVALID_FILES[reason])
