"""The import and query commands, their output helpers, and properties of the CLI as a whole."""

import json
import re
import runpy
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

from graphsvc.cli.recurrence_formatting import format_sparkline
from graphsvc.domain.display import escape_control_characters
from graphsvc.local.demo.history import write_history
from tests.support.log_files import write_log
from tests.support.sessions import make_shipping_session


def test_query_commands_on_the_demo_history(cli):
    write_history(cli.directory / "logs", datetime.now(UTC))
    assert cli.get_json("import", "logs")["skipped"] == []
    assert {project["name"] for project in cli.get_json("project", "list")} == {"ledger", "storefront", "courier"}

    top_clusters = cli.get_json("map", "--limit", 3)
    assert len(top_clusters) == 3
    assert top_clusters[0]["id"] in cli.get_output("map")
    assert top_clusters[0]["steps"][0]["action"] in cli.get_output("map", top_clusters[0]["id"])
    migrations = cli.get_json("map", "--search", "alembic", "--project", "ledger", "--since", "9w", "--min-sessions", 3)
    assert {project["name"] for cluster in migrations for project in cluster["projects"]} == {"ledger"}
    assert {cluster["kind"] for cluster in cli.get_json("map", "--kind", "routine")} == {"ROUTINE"}
    assert "ROUTINE" not in cli.get_output("map", "--kind", "task", "--json")
    assert cli.get_json("map", "--min-sessions", 500) == []

    assert "command not found" in cli.get_output("preflight", "--project", "ledger", "docker-compose up -d postgres")
    assert cli.get_json("preflight", "ls") == []
    assert "Fix: " in cli.get_output("briefing", "--project", "ledger")
    assert re.search(r"Caught: [1-9]", cli.get_output("backtest"))
    top_pitfall = cli.get_json("pitfalls")[0]
    cli.get_output("pitfalls", "mute", top_pitfall["id"])
    assert top_pitfall["id"] not in cli.get_output("pitfalls")
    assert top_pitfall["subject"] in cli.get_output("pitfalls", "--status", "muted")
    assert "Nothing is called" in cli.run("dependents", "no-such-thing").stderr

    cli.get_output("project", "merge", "courier", "ledger")
    assert cli.get_json("status")["counts"]["projects"] == 2


def test_import_fails_only_when_nothing_could_be_read(cli):
    (cli.directory / "notes.txt").write_text("not a log")
    write_log(cli.directory / "a.jsonl")
    assert "No such file or directory: gone" in cli.get_error("import", "a.jsonl", "gone")
    assert "No log could be read" in cli.get_error("import", "notes.txt")
    assert re.search(r"Skipped .*notes\.txt: .+\nFiles: 1 read", cli.get_output("import", "a.jsonl", "notes.txt"))
    assert cli.get_json("import", "a.jsonl")["unchanged"] == 1


def test_log_text_is_not_interpreted_as_markup_or_escape_sequences(cli):
    for name in "ab":
        write_log(
            cli.directory / "logs" / f"{name}.jsonl", prompt="Publish [/bold] \x1b[2J now", cwd="/srv/[red]\x1b[2J"
        )
    cli.get_output("import", "logs")
    cluster = cli.get_json("map")[0]
    for text in (cli.get_output("map"), cli.get_output("map", cluster["id"]), cli.get_output("project", "list")):
        assert "[red]" in text
        assert "\x1b" not in text


def test_query_prints_the_response_even_with_errors(cli, tenant):
    assert json.loads(cli.get_output("query", "{ status { tenant } }")) == {"data": {"status": {"tenant": tenant.name}}}
    result = cli.run_in_subprocess("query", "{ noSuchField }")
    assert result.returncode == 1
    assert json.loads(result.stdout)["errors"][0]["message"] in result.stderr
    assert "JSON object" in cli.get_error("query", "{ status { tenant } }", "--variables", "[]")


def test_only_the_owner_creates_tokens(cli, service, tenant):
    create_arguments = ("token", "create", "--tenant", f"{tenant.name}-b", "--role", "agent")
    assert "owner" in cli.get_error(*create_arguments)
    cli.environment["GRAPHSVC_TOKEN"] = service.owner_token
    cli.environment["GRAPHSVC_TOKEN"] = cli.get_output(*create_arguments).strip()
    status = cli.get_json("status")
    assert (status["url"], status["tenant"], status["role"]) == (service.url, f"{tenant.name}-b", "AGENT")


def test_startup_imports_no_slow_library():
    script = "import sys, graphsvc.cli.main, graphsvc.client.access; print(*sys.modules)"
    loaded_modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert {"neo4j", "starlette", "strawberry", "numpy", "rich", "msgspec", "asyncio"} & set(loaded_modules) == set()


def test_the_command_reference_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "generate_command_reference.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["update_page"](page), "Run scripts/generate_command_reference.py."


def test_unknown_project_is_an_error_that_lists_the_known_ones(cli, tenant):
    tenant.ingest_and_consolidate(make_shipping_session("a"), make_shipping_session("b", cwd="/work/site"))
    for command in (
        "map", "map some-id", "pitfalls", "backtest", "candidates", "skills", "skills install", "entities", "alias",
        "dependents api", "rules", "rules activate", "rules search lint", "rules export",
    ):  # fmt: skip
        assert "'shpo'. The projects are: shop, site." in cli.get_error(*command.split(), "--project", "shpo")
    assert cli.get_json("preflight", "ls", "--project", "shpo") == cli.get_json("briefing", "--project", "shpo") == []
    assert cli.get_json("map", "--project", "SHOP") == []

    tenant.query('mutation { defineRule(rule: {text: "Be brief", project: "planned"}) { id } }')
    assert len(cli.get_json("rules", "--project", "planned")) == 1


def test_control_characters_are_escaped():
    assert escape_control_characters("é\x1b]0;x\x07\x9b\r\u202e\n") == "é\\x1b]0;x\\x07\\x9b\\r\\u202e\n"


def test_sparkline_distinguishes_zero_from_small_values():
    assert format_sparkline([0, 1, 50, 100]) == "·▁▄█"
    assert format_sparkline([0, 0]) == "··"
