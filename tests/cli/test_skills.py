"""The commands that review, run, install and retire skills."""

import json
import shlex
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from uuid import NAMESPACE_URL, uuid5

import pytest

from graphsvc.cli.decisions import contains_decision
from graphsvc.cli.skills_formatting import format_files
from graphsvc.local.demo import claude_code
from graphsvc.local.demo.scenario import ScriptedSession, ScriptedTurn, Shell

SHELL_INJECTION = "$(touch pwned); `touch pwned` --dry-run"


def run_git(directory, *arguments):
    return subprocess.run(["git", *arguments], cwd=directory, capture_output=True, text=True, check=True).stdout


def write_release_logs(directory, days, *extra_commands):
    for day in days:
        commands = [
            f"git checkout -b release-1.{day}",
            "git commit --allow-empty --reuse-message=HEAD",
            "sh package.sh",
            *extra_commands,
        ]
        turn = ScriptedTurn(f"Cut the release 1.{day} of the shop", list(map(Shell, commands)), "Done.")
        start_time = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(days=day)
        records = claude_code.generate_records(
            ScriptedSession(str(uuid5(NAMESPACE_URL, str(day))), str(directory), "", "main", start_time, [turn])
        )
        (directory / "logs" / f"{day}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.fixture
def candidate(cli):
    """The candidate from four logged releases, in a git repository that becomes the working directory."""
    cli.directory = cli.directory / "shop"
    (cli.directory / "logs").mkdir(parents=True)
    run_git(cli.directory, "init")
    run_git(cli.directory, "config", "user.name", "Ada")
    run_git(cli.directory, "config", "user.email", "ada@example.com")
    run_git(cli.directory, "commit", "--allow-empty", "-m", "Begin")
    (cli.directory / "package.sh").write_text("true\n")
    write_release_logs(cli.directory, range(4))
    cli.get_output("import", "logs")
    return cli.get_json("candidates", cli.get_json("candidates")[0]["id"])


def move_token_to_home(cli, service):
    """Move the token from GRAPHSVC_TOKEN to the home's owner-token file."""
    cli.home.mkdir(exist_ok=True)
    service.publish_address(cli.home)
    (cli.home / "owner-token").write_text(cli.environment.pop("GRAPHSVC_TOKEN"))


def test_skill_is_approved_run_installed_retired_and_restored(cli, candidate):
    name, (parameter,) = candidate["name"], candidate["parameters"]
    option = f"--{parameter['name']}"
    assert "No skill has" in cli.get_error("run", name)
    assert "Read them again" in cli.get_error("approve", candidate["id"], "--hash", "0" * 64)
    assert "| #!/usr/bin/env bash" in cli.get_output("approve", candidate["id"], "--reason", "It is how we release")

    refs = run_git(cli.directory, "show-ref")
    dry_run = cli.run("run", name, "--dry-run", "--", option, "2.0")
    assert (dry_run.returncode, run_git(cli.directory, "show-ref")) == (0, refs)
    assert "| #!/usr/bin/env bash" in dry_run.stderr
    assert "release-2.0" in dry_run.stdout + dry_run.stderr
    assert option in cli.get_error("run", name)
    assert "does not take --typo" in cli.get_error("run", name, "--", "--typo")

    failures = [cli.run("run", name, "--", option, SHELL_INJECTION)]
    assert "#!/usr/bin/env bash" not in failures[0].stderr
    assert not (cli.directory / "pwned").exists()
    exit_code, terminal_output = cli.run_in_terminal("2.0\n", "run", name)
    assert (exit_code, run_git(cli.directory, "branch", "--show-current")) == (0, "release-2.0\n"), terminal_output
    failures.append(cli.run("run", name, "--", option, "2.0"))
    assert [failure.returncode for failure in failures] == [128, 128]

    listing = cli.get_output("skills")
    assert "33% of 3 loads" in listing
    assert "(n=4). After: " in listing
    assert "Proposal: retire. It succeeded 1 of 3 times." in listing

    install_directories = [cli.directory / agent / "skills" / name for agent in (".claude", ".agents")]
    cli.get_output("skills", "install")
    for directory in install_directories:
        assert [(directory / file["path"]).read_text() for file in candidate["files"]] == [
            file["content"] for file in candidate["files"]
        ]
    assert "Retired" in cli.run_in_terminal("r\nIt fails\n", "review")[1]
    assert "it is retired" in cli.get_error("run", name)
    cli.get_output("skills", "install")
    assert not any(directory.exists() for directory in install_directories)
    cli.get_output("skills", "restore", name)
    details = cli.get_output("skills", "show", name)
    assert all(text in details for text in (candidate["hash"], "It is how we release", "It fails", "restore by"))


def test_decisions_need_a_terminal_without_an_explicit_token(cli, candidate, service):
    move_token_to_home(cli, service)
    rejection = f'mutation {{ reject(id: "{candidate["id"]}") {{ id }} }}'
    for command in ("approve x", "reject x", "review", "skills keep x", "pitfalls mute x", "alias a b"):
        assert "A person decides" in cli.get_error(*command.split())
    assert "A person decides" in cli.get_error("query", rejection)
    cli.get_output("query", "mutation { consolidate }")

    assert cli.run_in_terminal("n\n", "approve", candidate["id"])[0] == 1
    assert "Rejected" in cli.run_in_terminal("r\n\nr\nWe release by hand\n", "review")[1]
    assert cli.get_json("skills", "show", candidate["name"])["decisions"][0]["reason"] == "We release by hand"


def test_review_approves_the_edited_files_in_the_chosen_form_and_shows_a_recompile_as_a_diff(cli, candidate):
    cli.environment["VISUAL"] = shlex.join(["sh", "-c", 'for file; do echo "# Checked" >> "$file"; done', "editor"])
    exit_code, terminal_output = cli.run_in_terminal("f\nt\ne\na\ny\n\n", "review")
    assert exit_code == 0, terminal_output
    assert "Run 4 times in 4 sessions" in terminal_output
    assert "| # Checked" in terminal_output
    version = cli.get_json("skills")[0]["version"]
    assert version["form"] == "TASK"
    assert [file["content"] for file in version["files"]] == [
        file["content"] + "# Checked\n" for file in candidate["files"]
    ]
    assert cli.get_json("skills", "install") == []

    write_release_logs(cli.directory, range(4, 44), "git notes add -m Released")
    cli.get_output("import", "logs")
    terminal_output = cli.run_in_terminal("a\ny\n\nq\n", "review")[1]
    assert "Proposal: recompile" in terminal_output
    assert "| +step git notes add" in terminal_output
    assert [version["form"] for version in cli.get_json("skills", "show", candidate["name"])["versions"]] == [
        "TASK",
        "TASK",
    ]


def test_skill_edit_reopens_the_refused_text_until_it_is_valid(cli, reviewer, candidate):
    reviewer.approve(candidate["id"], candidate["hash"], form="SCRIPT")
    cli.environment["VISUAL"] = "false"
    assert "The editor failed" in cli.get_error("skills", "edit", candidate["name"])
    # It empties each script that has content, and fills each that is empty.
    script = 'for f; do case $f in *.md) ;; *) if [ -s "$f" ]; then : > "$f"; else echo make > "$f"; fi;; esac; done'
    cli.environment["VISUAL"] = shlex.join(["sh", "-c", script, "editor"])
    assert "empty" in cli.get_error("skills", "edit", candidate["name"])
    exit_code, terminal_output = cli.run_in_terminal("y\n", "skills", "edit", candidate["name"])
    assert (exit_code, terminal_output.count("Edit again?")) == (0, 1), terminal_output
    _, version = cli.get_json("skills", "show", candidate["name"])["versions"]
    assert "make\n" in [file["content"] for file in version["files"]]


def test_review_reports_a_decision_that_was_stored_while_the_editor_was_open(cli, candidate):
    rejection = shlex.join([sys.executable, "-m", "graphsvc", "reject", candidate["id"]])
    cli.environment["VISUAL"] = shlex.join(["sh", "-c", f"USER=Ada {rejection} < /dev/null", "editor"])
    exit_code, terminal_output = cli.run_in_terminal("e\na\ny\n\n", "review")
    assert (exit_code, "was already rejected by Ada" in terminal_output) == (0, True), terminal_output
    assert cli.get_json("skills") == []


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ('{ entities(name: "mutation") { key } }', False),
        ('mutation { recordNote(text: "approve") consolidate }', False),
        ('mutation { consolidate: retire(id: "a") { id } }', True),
        ('mutation { ...consolidate } fragment consolidate on Mutation { keep(id: "a") { id } }', True),
        ("mutation {", True),
    ],
)
def test_decisions_are_detected_behind_aliases_and_fragments(document, expected):
    assert contains_decision(document) is expected


def test_file_listing_quotes_lines_and_escapes_invisible_characters():
    files = [{"path": "SKILL.md", "content": "a\u200b\U000e0041\nApproved.\n"}]
    assert format_files(files) == "SKILL.md\n| a\\u200b\\U000e0041\n| Approved."


def test_candidate_details_flag_dangerous_steps_and_escape_control_characters(cli, tenant):
    for _ in range(3):
        tenant.query("mutation($words: String!) { recordNote(text: $words) }", words="I ran rm -rf build\x1b[2J")
    tenant.query("mutation { promoteNotes { created } }")
    details = cli.get_output("candidates", cli.get_json("candidates")[0]["id"])
    assert "DANGER: rm -rf build\\x1b[2J" in details
    assert "it skipped the gate" in details
    assert "\x1b" not in details
