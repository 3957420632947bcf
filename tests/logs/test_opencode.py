import json
import sqlite3
from contextlib import closing

import pytest

from graphsvc.domain.errors import InvalidInputError
from tests.support.format_records import build_opencode_export, create_opencode_store, insert_opencode_session
from tests.support.logs import list_calls, list_prompts, read_log_file, read_session


def test_store_equals_export_and_is_not_modified(tmp_path):
    path = tmp_path / "odd ?# name" / "opencode.db"
    with closing(create_opencode_store(path)) as database:
        insert_opencode_session(database, "ses_1", *build_opencode_export())
        database.execute("INSERT INTO part VALUES ('p9', 'm2', 'ses_1', '{')")
        database.commit()
    before = path.read_bytes()
    sessions, log = read_log_file(path)
    assert sessions == [read_session(*build_opencode_export())]
    assert log.problems[0].startswith("row p9: not valid JSON")
    assert path.read_bytes() == before


def test_v2_tables_are_parsed(tmp_path):
    state = {"status": "error", "input": {"command": "make"}, "error": {"message": "No such folder"}}
    tool = {"type": "tool", "id": "c1", "name": "bash", "state": state}
    rows = [("m2", "assistant", 2, {"model": {"id": "m"}, "content": [tool]}), ("m1", "user", 1, {"text": "Build"})]
    with closing(sqlite3.connect(tmp_path / "opencode.db")) as database, database:
        database.executescript("""
            CREATE TABLE session_v2 (id, directory, parent_id, fork_session_id);
            CREATE TABLE session_message (id, type, seq, data, session_id, time_created);
            INSERT INTO session_v2 VALUES ('s', '/srv/cafe', NULL, 'older');
        """)
        for *columns, data in rows:
            database.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, 's', 0)", [*columns, json.dumps(data)])
    (session,), _ = read_log_file(tmp_path / "opencode.db")
    assert (list_prompts(session), session.parent_id, session.model) == (["Build"], "older", "m")
    assert [(call.outcome, call.output) for call in list_calls(session)] == [("failed", "No such folder")]


def test_foreign_and_corrupt_databases_are_rejected(tmp_path):
    path = tmp_path / "other.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE orders (id)")
    with pytest.raises(InvalidInputError, match="not OpenCode's"):
        read_log_file(path)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(InvalidInputError, match="could not be read"):
        read_log_file(path)


def test_a_rejection_keeps_its_feedback():
    error = "The user rejected permission to use this specific tool call with the following feedback: use just"
    (call,) = list_calls(read_session(*build_opencode_export(status="error", error=error)))
    assert (call.outcome, call.feedback) == ("rejected", "use just")


def test_a_command_without_an_exit_code_is_unknown():
    assert list_calls(read_session(*build_opencode_export(metadata={"exit": None})))[0].outcome == "unknown"


def test_mistyped_numbers_keep_the_call():
    (export,) = build_opencode_export(metadata={"exit": "2"})
    export["messages"][1]["info"]["tokens"]["input"] = None
    (call,) = list_calls(read_session(export))
    assert (call.exit_code, call.tokens) == (2, 7)
