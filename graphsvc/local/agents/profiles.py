"""For each supported agent: the paths of its user-level settings files, and the hook events that graphsvc uses."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from graphsvc.domain.display import DISTILL_SKILL_NAME


@dataclass(frozen=True)
class AgentProfile:
    """`servers_key` is the section of `servers_file` for MCP servers. `next_step` is printed after `connect`."""

    name: str
    title: str
    hooks_file: Path
    servers_file: Path
    servers_key: str
    events: Mapping[str, str | None]
    """Maps each hook event to its tool name pattern, or to None if it has none."""
    timeout: int
    """In the agent's own unit. Only a fallback, because the hook script has a much shorter timeout."""
    next_step: str
    skills_directory: Path
    distill_prompt: str
    """What a person types in the agent to start the distillation skill."""
    allows_comments: bool = False
    stop_event: str = "Stop"


def get_agent_profile(name: str) -> AgentProfile:
    return {"claude": _build_claude_profile, "codex": _build_codex_profile, "gemini": _build_gemini_profile}[name]()


def _resolve_directory(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def _build_claude_profile() -> AgentProfile:
    shell_tools = "Bash|PowerShell|Monitor"
    return AgentProfile(
        name="claude",
        title="Claude Code",
        hooks_file=_resolve_directory("CLAUDE_CONFIG_DIR", "~/.claude") / "settings.json",
        servers_file=_resolve_directory("CLAUDE_CONFIG_DIR", "~") / ".claude.json",
        servers_key="mcpServers",
        events={
            "SessionStart": None,
            "SubagentStart": None,
            "UserPromptSubmit": None,
            "PreToolUse": shell_tools,
            "PostToolUse": f"{shell_tools}|Edit|MultiEdit|Write|NotebookEdit",
            "PostToolUseFailure": None,
            "SessionEnd": None,
        },
        timeout=2,
        next_step="It applies from the next session.",
        skills_directory=_resolve_directory("CLAUDE_CONFIG_DIR", "~/.claude") / "skills",
        distill_prompt=f"/{DISTILL_SKILL_NAME}",
    )


def _build_codex_profile() -> AgentProfile:
    directory = _resolve_directory("CODEX_HOME", "~/.codex")
    return AgentProfile(
        name="codex",
        title="Codex",
        hooks_file=directory / "hooks.json",
        servers_file=directory / "config.toml",
        servers_key="mcp_servers",
        events={
            "SessionStart": None,
            "SubagentStart": None,
            "UserPromptSubmit": None,
            "PreToolUse": "^Bash$",
            "PostToolUse": "^(Bash|apply_patch|mcp__.*)$",
            "SessionEnd": None,
        },
        timeout=2,
        next_step="Codex skips new hooks until you trust them: type /hooks in its next session.",
        skills_directory=Path.home() / ".agents" / "skills",
        distill_prompt=f"${DISTILL_SKILL_NAME}",
    )


def _build_gemini_profile() -> AgentProfile:
    file = _resolve_directory("GEMINI_CLI_HOME", "~") / ".gemini" / "settings.json"
    return AgentProfile(
        name="gemini",
        title="Gemini CLI",
        hooks_file=file,
        servers_file=file,
        servers_key="mcpServers",
        events={
            "SessionStart": None,
            "BeforeAgent": None,
            "BeforeTool": "^run_shell_command$",
            "AfterTool": "^(run_shell_command|replace|write_file|mcp_.*)$",
            "SessionEnd": None,
        },
        timeout=2000,
        next_step="It applies from the next session, in folders that you trust.",
        skills_directory=Path.home() / ".agents" / "skills",
        distill_prompt=f"Use the {DISTILL_SKILL_NAME} skill",
        allows_comments=True,
        stop_event="AfterAgent",
    )
