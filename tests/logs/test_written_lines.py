"""The lines that agents add to instruction files and memory notes, as each kind of call shows them."""

import pytest

from graphsvc.logs.tools import describe_call
from tests.support.claude_records import build_assistant, build_result, build_tool_use, build_user
from tests.support.logs import read_session

LINE = "Regenerate the client after a schema change."
MEMORY = "/home/ann/.claude/projects/-work-shop/memory/schema.md"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Write", {"file_path": MEMORY, "content": f"---\nname: a long note about it\n---\n# Notes on it\n{LINE}"}),
        (
            "Edit",
            {
                "file_path": "CLAUDE.md",
                "old_string": "- Keep this line here",
                "new_string": f"- Keep this line here\n- {LINE}",
            },
        ),
        ("MultiEdit", {"file_path": "C:\\app\\CLAUDE.md", "edits": [{"old_string": "", "new_string": LINE}]}),
        (
            "apply_patch",
            f"*** Begin Patch\n*** Update File: AGENTS.md\n Old line of the file\n+1. {LINE}\n"
            "*** Update File: a.md\n+Another file's long line",
        ),
        ("Bash", {"command": f"cat >> AGENTS.md <<'EOF'\n{LINE}\nEOF\ngit add AGENTS.md and more"}),
        ("Bash", {"command": f"cat <<EOF | tee -a docs/GEMINI.md\n{LINE}\n```\nmake some long target\n```\nEOF"}),
        ("Bash", {"command": f"echo '- {LINE}' >> CLAUDE.md"}),
        ("save_memory", {"fact": LINE}),
        (
            "Write",
            {
                "file_path": "AGENTS.md",
                "content": f"{LINE}\n<!-- graphsvc:begin -->\n- An exported rule of ours\n<!-- graphsvc:end -->",
            },
        ),
    ],
)
def test_added_lines_are_extracted(tool, arguments):
    assert [lines for _, lines in describe_call("a", tool, arguments).added_lines] == [(LINE,)]


@pytest.mark.parametrize("path", ["README.md", "src/memory/notes.md", "MY-AGENTS.md", "src/main.py"])
def test_the_text_of_other_files_is_not_kept(path):
    assert describe_call("a", "Write", {"file_path": path, "content": LINE}).added_lines == ()


def test_a_note_is_redacted_and_kept_only_if_the_call_succeeded():
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    session = read_session(
        build_user(1, "Remember that"),
        build_assistant(2, build_tool_use("a", "Write", file_path=MEMORY, content=f"Log in to staging with {secret}")),
        build_result(3, "a", "Created"),
        build_assistant(4, build_tool_use("b", "Write", file_path=MEMORY, content=LINE)),
        build_result(5, "b", "Permission denied", is_error=True),
    )
    [note] = session.turns[0].instructions
    assert note.lines[0].startswith("Log in to staging with")
    assert secret not in repr(session)
