"""Choosing the instruction files that receive the rules block, and where in a file it goes."""

import pytest

from graphsvc.local.instruction_files import find_instruction_files
from graphsvc.local.rules_block import BEGIN_MARKER, CODEX_MAX_BYTES, END_MARKER, RulesBlock
from tests.support.manifests import write_files


@pytest.mark.parametrize(
    ("existing_files", "expected"),
    [
        ({}, "AGENTS.md GEMINI.md"),
        ({"CLAUDE.md": "# Ours"}, "AGENTS.md CLAUDE.md GEMINI.md"),
        ({"AGENTS.md": "", "CLAUDE.local.md": ""}, "AGENTS.md CLAUDE.local.md GEMINI.md"),
        ({".claude/CLAUDE.md": "", "CLAUDE.local.md": ""}, "AGENTS.md .claude/CLAUDE.md GEMINI.md"),
        ({"CLAUDE.md": "See @AGENTS.md", "GEMINI.md": "@./AGENTS.md"}, "AGENTS.md"),
        ({".claude/CLAUDE.md": "@../AGENTS.md"}, "AGENTS.md GEMINI.md"),
        ({"CLAUDE.md": "`a @AGENTS.md b`\n```\n@AGENTS.md\n```"}, "AGENTS.md CLAUDE.md GEMINI.md"),
        ({"CLAUDE.md": f"@AGENTS.md\n{BEGIN_MARKER}\n{END_MARKER}"}, "AGENTS.md GEMINI.md CLAUDE.md"),
        ({"AGENTS.override.md": "mine"}, "AGENTS.md AGENTS.override.md GEMINI.md"),
        ({"../CLAUDE.md": ""}, "AGENTS.md CLAUDE.md GEMINI.md"),
        ({"../CLAUDE.md": "", ".git/config": ""}, "AGENTS.md CLAUDE.local.md GEMINI.md"),
        ({".gemini/settings.json": '{"context": {"fileName": ["GEMINI.md", "AGENTS.md"]}}'}, "AGENTS.md"),
        ({".gemini/settings.json": '{"context": {"fileName": "NOTES.md"}}'}, "AGENTS.md NOTES.md"),
        ({".gemini/settings.json": '{"context": {"fileName": "../outside.md"}}'}, "AGENTS.md GEMINI.md"),
        (
            {"CLAUDE.md": "", "../codex/config.toml": 'project_doc_fallback_filenames = ["CLAUDE.md"]'},
            "CLAUDE.md GEMINI.md",
        ),
    ],
)
def test_each_agent_gets_a_file_that_it_loads(tmp_path, monkeypatch, existing_files, expected):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    directory = tmp_path / "shop"
    directory.mkdir()
    write_files(directory, existing_files)
    assert find_instruction_files(directory) == [directory / name for name in expected.split()]


def test_a_linked_file_is_written_once(tmp_path):
    (tmp_path / "CLAUDE.md").touch()
    for name in ("AGENTS.md", "GEMINI.md"):
        (tmp_path / name).symlink_to("CLAUDE.md")
    assert find_instruction_files(tmp_path) == [tmp_path / "AGENTS.md"]


def test_a_new_block_is_within_the_bytes_that_codex_loads(tmp_path):
    file, original = tmp_path / "AGENTS.md", b"A long guide.\n" * 3000
    file.write_bytes(original)
    RulesBlock(file, ["- new"]).save()
    assert END_MARKER.encode() in file.read_bytes()[:CODEX_MAX_BYTES]
    assert file.read_bytes().endswith(original)
