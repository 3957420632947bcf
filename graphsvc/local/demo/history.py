"""Writes the demo history: eight weeks of a fictional team's Claude Code and Codex logs, from a fixed seed."""

import json
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from uuid import UUID

from graphsvc.local.demo import claude_code, codex
from graphsvc.local.demo.projects import COURIER, LEDGER, STOREFRONT, Project
from graphsvc.local.demo.scenario import ScriptedSession, ScriptedTurn
from graphsvc.local.demo.turns import TurnGenerator

SEED = 7
HISTORY_DAYS = 55
RECORD_GENERATORS_BY_ACCOUNT = {
    "dev1": claude_code.generate_records,
    "dev2": claude_code.generate_records,
    "dev3": codex.generate_records,
}


def ensure_demo_history(directory: Path) -> Path:
    """Write the history to `directory` unless that exists, and return it.

    Session ids do not depend on the date, so importing a regenerated history adds no session.
    """
    if not directory.exists():
        with tempfile.TemporaryDirectory(dir=directory.parent) as temporary_directory:
            partial_directory = Path(temporary_directory, directory.name)
            write_history(partial_directory, datetime.now(UTC))
            partial_directory.rename(directory)
    return directory


def write_history(directory: Path, today: datetime) -> None:
    random = Random(SEED)
    midnight = today.replace(hour=0, minute=0, second=0, microsecond=0)
    for project in (LEDGER, STOREFRONT, COURIER):
        (directory / project.name).mkdir(parents=True)
        for days_ago, branch, turns in _generate_sessions(project, random):
            account = random.choice(list(RECORD_GENERATORS_BY_ACCOUNT))
            session = ScriptedSession(
                id=str(UUID(int=random.getrandbits(128), version=4)),
                cwd=f"/home/{account}/acme/{project.name}",
                remote=f"https://git.example.com/acme/{project.name}.git",
                branch=branch,
                started_at=midnight - timedelta(days=days_ago) + timedelta(hours=random.uniform(8, 17)),
                turns=turns,
            )
            lines = (json.dumps(record) + "\n" for record in RECORD_GENERATORS_BY_ACCOUNT[account](session))
            (directory / project.name / f"{session.id}.jsonl").write_text("".join(lines), encoding="utf-8")


def _generate_sessions(project: Project, random: Random) -> Iterator[tuple[int, str, list[ScriptedTurn]]]:
    """Yield each session's age in days, its branch and its turns."""
    for index, change in enumerate(project.changes):
        generator = TurnGenerator(project, change, random)
        days_ago = HISTORY_DAYS - index * HISTORY_DAYS // len(project.changes) - random.randrange(3)
        turns = [generator.generate_implementation(), generator.generate_pull_request()]
        yield days_ago, change.branch, turns if random.random() < 0.85 else turns[:1]
        if index % 3 == 0:
            yield days_ago - 1, change.branch, [generator.generate_ci_triage()]
        if index % 3 == 1:
            yield days_ago - 2, change.branch, [generator.generate_review_response()]
        if index % 4 == 3:
            yield days_ago - 3, "main", [generator.generate_release(f"1.{index // 4 + len(project.name)}.0")]
        if project is LEDGER and index % 3 != 1:
            yield days_ago - 1, "main", [generator.generate_migration()]
    for turn in project.unique_turns:
        yield random.randint(1, HISTORY_DAYS), "main", [turn]
