"""The `pitfalls fix` command, and the tracing of a pitfall to the instruction file that caused it."""

import json

import pytest

from graphsvc.domain.errors import InvalidInputError, NotFoundError
from graphsvc.domain.sessions import Instructions
from graphsvc.local.source_fixes import propose_source_fix
from graphsvc.logs.instructions import extract_injected_instructions, extract_read_instructions
from graphsvc.pitfalls.models import Quote
from tests.support.advice import NO_PYTHON
from tests.support.sessions import derive, make_session, make_turn

SKILL = ".claude/skills/report/SKILL.md"
TEXT = '# Report\n\nRun `python "<skill>/scripts/a.py" --all` first.\nNever use `python a.py` alone.\n'


def write_skill_log(path):
    def build_message(role, *content, **fields):
        return {"type": role, "message": {"role": role, "content": list(content)}, **fields}

    def iter_call_records(command, output, failed):
        yield build_message(
            "assistant", {"type": "tool_use", "id": path.stem + command, "name": "Bash", "input": {"command": command}}
        )
        yield build_message(
            "user", {"type": "tool_result", "tool_use_id": path.stem + command, "content": output, "is_error": failed}
        )

    skill_prompt = f"Base directory for this skill: /Users/ann/.claude/skills/report\n\n{TEXT}"
    records = [
        build_message("user", {"type": "text", "text": "Write the report"}),
        build_message("user", {"type": "text", "text": skill_prompt}, isMeta=True),
        *iter_call_records("python /s/scripts/a.py", "Exit code 127\nzsh: command not found: python", True),
        *iter_call_records("python3 /s/scripts/a.py", "done", False),
    ]
    shared_fields = {"sessionId": path.stem, "cwd": "/Users/ann/shop", "timestamp": "2026-03-02T10:00:00Z"}
    path.write_text(
        "".join(
            json.dumps(record | shared_fields | {"uuid": f"u{index}"}) + "\n" for index, record in enumerate(records)
        )
    )


def test_fix_prints_a_diff_and_edits_the_skill_only_with_apply(cli):
    write_skill_log(cli.directory / "a.jsonl")
    cli.get_output("import", "a.jsonl")
    assert f"Came from ~/{SKILL}" in cli.get_output("pitfalls")
    fix_arguments = ("pitfalls", "fix", cli.get_json("pitfalls")[0]["id"])
    assert "is not on this machine" in cli.get_error(*fix_arguments)

    file, content = cli.directory / SKILL, b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode() + b"\xff"
    file.parent.mkdir(parents=True)
    file.write_bytes(content)
    assert '+Run `python3 "<skill>/scripts/a.py" --all` first.' in cli.get_output(*fix_arguments)
    assert file.read_bytes() == content
    cli.get_output(*fix_arguments, "--apply")
    assert file.read_bytes() == content.replace(b"python", b"python3", 1)
    assert "has no line" in cli.get_error(*fix_arguments)
    assert "No pitfall has the id" in cli.get_error("pitfalls", "fix", "nothing")


@pytest.mark.parametrize(
    ("quote", "after_calls", "expected"),
    [
        ("python a.py", 0, [Quote("python a.py", "python3 a.py")]),
        ("python a.py --force", 0, [Quote("python a.py --force", None)]),
        ("python a.py", 1, []),
        ("python other.py", 0, []),
        ("python3 a.py", 0, []),
    ],
)
def test_file_is_a_source_only_if_it_quoted_the_command_before_it_failed(quote, after_calls, expected):
    instructions = (Instructions("AGENTS.md", (quote,), after_calls),)
    (pitfall,) = derive(
        make_session("s", make_turn("Go", NO_PYTHON, "python3 a.py", instructions=instructions))
    ).pitfalls
    assert [quote for source in pitfall.sources for quote in source.quotes] == expected


def test_quoted_commands_are_attributed_to_their_file():
    two_skills = "---\nname: a\n---\n`make a`\n---\nname: b\n---\n```\n$ make b  # builds\n```"
    assert list(
        extract_read_instructions("cat skills/a/SKILL.md && sed -n '1,9p' skills/b/SKILL.md", (), two_skills, 1)
    ) == [
        Instructions("skills/a/SKILL.md", ("make a",), 1),
        Instructions("skills/b/SKILL.md", ("make b",), 1),
    ]
    assert list(extract_read_instructions(None, ("CLAUDE.md",), "  1→```\n  2→make c", 2)) == [
        Instructions("CLAUDE.md", ("make c",), 2)
    ]
    assert [file.path for file in extract_injected_instructions("# AGENTS.md instructions for /p\n`make d`", 0)] == [
        "/p/AGENTS.md"
    ]
    assert list(extract_read_instructions("cat AGENTS.md README.md", (), "`make e`", 1)) == []


def test_other_files_and_unsafe_changes_are_refused(tmp_path):
    (tmp_path / "notes.md").write_text("`make a`")
    (tmp_path / "CLAUDE.md").symlink_to(tmp_path / "notes.md")
    (tmp_path / "AGENTS.md").write_text("`make a`")
    for name in ("notes.md", "CLAUDE.md", ".claude/commands/../../notes.md"):
        with pytest.raises(InvalidInputError, match="not an instruction file"):
            propose_source_fix(f"{tmp_path}/{name}", {"make a": "make b"})
    with pytest.raises(NotFoundError):
        propose_source_fix(f"{tmp_path}/AGENTS.md", {"make a": "sudo make a"})
