"""Writes small Claude Code logs for import tests."""

import json
from datetime import UTC, datetime
from uuid import NAMESPACE_URL, uuid5

from graphsvc.local.demo import claude_code
from graphsvc.local.demo.scenario import ScriptedSession, ScriptedTurn, Shell


def write_log(path, *, turns=1, cwd="/home/dev1/shop", prompt="Build it and publish it"):
    """Write a log to `path`, and return `path`.

    The session id derives from the file's stem, so rewriting a file with more `turns` simulates a growing log.
    """
    calls = [Shell("make build"), Shell("make test"), Shell("npm publish")]
    scripted_turns = [ScriptedTurn(prompt, calls, "Done.")] * turns
    started_at = datetime(2026, 3, 2, tzinfo=UTC)
    session = ScriptedSession(str(uuid5(NAMESPACE_URL, path.stem)), str(cwd), "", "main", started_at, scripted_turns)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in claude_code.generate_records(session)))
    return path
