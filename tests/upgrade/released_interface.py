"""Runs what the docs of release 0.1.0 show against today's service: its commands, Python examples and queries.

Each runs twice, with the release's own package and with this checkout's, in a tenant that holds the released export.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import graphql

from tests.support.log_files import write_log
from tests.support.manifests import write_files
from tests.support.mistakes import MISTAKE
from tests.upgrade.released_export import APPROVED_RULE_IDS, APPROVED_SKILL, MUTED_PITFALL_ID, compress_export

RULE_ID = min(APPROVED_RULE_IDS)
# Each command, and a text that its output must contain.
COMMANDS = {
    "restore export.gz": "",
    "status --json": '"sessions"',
    "import logs": "1",
    "project list": "shop",
    "scan --project depot depot": "1",
    "edges --project depot edges.csv": "1",
    "dependents --project depot --max-depth 2 --mermaid queue": "worker",
    "map --project shop --min-sessions 2 --since 2020-01-01 --search relctl --limit 5": "relctl",
    f"pitfalls unmute {MUTED_PITFALL_ID}": "",
    "pitfalls --project shop --json": MUTED_PITFALL_ID,
    f"preflight --project shop --json {shlex.quote(MISTAKE)}": "[",
    f"pitfalls mute {MUTED_PITFALL_ID}": "",
    "briefing --project shop --budget 400": "force",
    "backtest --json": "{",
    "entities --project shop db": "db",
    "alias --json": "[",
    "query '{ status { tenant } }'": '"data"',
    "candidates --json": "[",
    "skills --all": APPROVED_SKILL,
    f"skills show {APPROVED_SKILL}": "relctl promote",
    "skills install --into installed": APPROVED_SKILL,
    f"skills retire {APPROVED_SKILL} --reason obsolete": "",
    f"skills restore {APPROVED_SKILL}": "",
    "rules add 'Run lint before push' --project shop --priority 2 --tag lint": "",
    "rules search --project shop lint": "Run lint before push",
    "rules activate --project shop --tag lint": "Run lint before push",
    f"rules outcome {RULE_ID} --succeeded": "",
    "rules export AGENTS.md --project shop --yes": "AGENTS.md",
    f"rules remove {RULE_ID}": "",
    "rules --json": "Run lint before push",
    "rebuild": "",
    "forget --project shop --dry-run": "",
    "export exported.gz": "exported.gz",
    "open --json": '"url"',
}


def check_released_interface(source_directory, released_program, service, environment):
    """`source_directory` has the release's files. `environment` has a scratch HOME, in which the programs run."""
    released_schema, current_schema = (
        graphql.build_schema((directory / "schema" / "schema.graphql").read_text(encoding="utf-8"))
        for directory in (source_directory, Path(__file__).parents[2])
    )
    assert not graphql.find_breaking_changes(released_schema, current_schema)
    failures = []
    for name, python in {"released": Path(released_program).with_name("python"), "current": sys.executable}.items():
        tenant, directory = service.create_tenant(), Path(environment["HOME"]) / name
        _write_inputs(directory)
        variables = environment | {"GRAPHSVC_URL": tenant.url, "GRAPHSVC_TOKEN": tenant.token}
        runs = [(["-m", "graphsvc", *shlex.split(command)], expected) for command, expected in COMMANDS.items()]
        # The other examples need a model, or Pydantic AI.
        runs += [(["-c", code], "") for code in _list_examples(source_directory, "client.md", "python")[:2]]
        for arguments, expected in runs:
            result = subprocess.run(
                [python, *arguments], env=variables, cwd=directory, input="", capture_output=True, text=True
            )
            if result.returncode or expected not in result.stdout:
                failures.append(f"{name} {arguments}: status {result.returncode}\n{result.stdout}{result.stderr}")
    for query in _list_examples(source_directory, "*.md", "graphql"):
        tenant.query(query, reply="Done.")
    assert not failures, "\n".join(failures)


def _write_inputs(directory):
    write_log(directory / "logs" / "session.jsonl")
    write_files(directory, {"depot/Makefile": "release: build", "edges.csv": "dependent,depends_on\nworker,queue\n"})
    (directory / "export.gz").write_bytes(compress_export())


def _list_examples(source_directory, file_pattern, language):
    pages = (path.read_text(encoding="utf-8") for path in sorted((source_directory / "docs").glob(file_pattern)))
    examples = [code for page in pages for code in re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)]
    assert examples
    return examples
