import json
import re
from pathlib import Path

import pytest

from graphsvc.logs import formats, reader
from tests.support.format_records import COMMAND, LOG_BUILDERS, OUTPUT, PROMPT
from tests.support.logs import encode_jsonl, list_calls, read_log_bytes, read_session


@pytest.mark.parametrize("build_log", LOG_BUILDERS)
def test_every_format_gives_the_same_turn(build_log):
    (turn,) = read_session(*build_log()).turns
    (call,) = turn.calls
    assert (turn.prompt, turn.tokens, call.tokens) == (PROMPT, 47, 47)
    assert (call.command, call.outcome, call.exit_code, call.output) == (COMMAND, "failed", 2, OUTPUT)


@pytest.mark.parametrize("build_log", LOG_BUILDERS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_file_saved_on_windows_reads_the_same(build_log, encoding, indent):
    text = "\n\n".join(json.dumps(record, indent=indent, ensure_ascii=False, sort_keys=True) for record in build_log())
    assert read_log_bytes(text.replace("\n", "\r\n").encode(encoding))[0] == [read_session(*build_log())]


@pytest.mark.parametrize("build_log", LOG_BUILDERS)
def test_secrets_are_redacted(build_log):
    session = read_session(*build_log("DB_PASSWORD=hunter2hunter2 make", "API_TOKEN=hunter2hunter2"))
    assert list_calls(session)[0].command == "DB_PASSWORD=REDACTED make"
    assert "hunter2" not in repr(session)


@pytest.mark.parametrize("build_log", LOG_BUILDERS)
def test_truncated_last_line_is_skipped(build_log):
    sessions, log = read_log_bytes(encode_jsonl(*build_log()) + b'{"id": "m')
    assert (sessions, log.broken_lines) == ([read_session(*build_log())], 1)


def test_the_documented_reader_works(monkeypatch):
    page = (Path(__file__).parents[2] / "docs/design/readers.md").read_text()
    module = {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], module)
    monkeypatch.setattr(reader, "FORMATS", [formats.Format("jobs", module["recognises"], module["read"])])
    (call,) = list_calls(read_session(json.loads(re.search(r"`(\{.*\})`", page)[1])))
    assert (call.command, call.outcome) == ("make", "failed")
