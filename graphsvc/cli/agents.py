"""The `connect` and `disconnect` commands, which edit a coding agent's settings, and the `mcp` stdio server."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphsvc.cli.common import DryRun, load_settings
from graphsvc.cli.output import print_line, print_notice
from graphsvc.domain.display import DEFAULT_BUDGET_TOKENS, DISTILL_SKILL_NAME
from graphsvc.domain.errors import ForbiddenError

if TYPE_CHECKING:
    from graphsvc.local.agents.settings_file import SettingsFile

commands = typer.Typer()


class AgentName(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"
    GEMINI = "gemini"


Agent = Annotated[AgentName, typer.Argument(metavar="AGENT", case_sensitive=False, help="claude, codex or gemini.")]


@commands.command()
def connect(
    agent: Agent,
    hold: Annotated[bool, typer.Option("--hold", help="Stop a near-certain mistake once, and give the fix.")] = False,
    check_at_stop: Annotated[
        bool, typer.Option("--check-at-stop", help="Send the agent back once if a rule's step is still due.")
    ] = False,
    budget: Annotated[
        int, typer.Option(min=0, max=2000, metavar="N", help="The most tokens in a briefing.")
    ] = DEFAULT_BUDGET_TOKENS,
    dry_run: DryRun = False,
) -> None:
    """Add the hooks, MCP server and distillation skill to an agent."""
    from graphsvc.config.hook_files import HookFiles
    from graphsvc.local.agents import distill_skill, entries
    from graphsvc.local.agents.hook_script import HookScript, find_curl
    from graphsvc.local.agents.profiles import get_agent_profile
    from graphsvc.local.provenance import ensure_machine_id
    from graphsvc.local.sync.team_server import ServerRecord

    settings = load_settings()
    profile = get_agent_profile(agent)
    curl = find_curl()
    skill_directory = distill_skill.get_skill_directory(profile)
    if not _apply_changes(entries.plan_connect(profile, settings.home, checks_at_stop=check_at_stop), dry_run):
        print_line(f"The {DISTILL_SKILL_NAME} skill would be installed in {skill_directory}.")
        return
    options = {"machine": ensure_machine_id(settings), "hold": int(hold), "budget": budget}
    HookScript(settings.home, profile.name).write(curl, options)
    hold_description = "a near-certain mistake is held once" if hold else "no call is ever held"
    print_line(f"{profile.title} is connected: a briefing takes up to {budget} tokens, and {hold_description}.")
    print_line(profile.next_step)
    try:
        distill_skill.install_distill_skill(profile, settings.home)
        print_line(f"The {DISTILL_SKILL_NAME} skill is in {skill_directory}. It runs only when you ask for it.")
    except ForbiddenError as error:
        print_notice(f"{skill_directory} was not updated: {error}.")
    if not HookFiles(settings.home).socket.exists():
        print_notice("The service is not running, so the hooks stay silent. `graphsvc up` starts it.")
    if (settings.url or settings.token) and not ServerRecord(settings.home).exists():
        print_notice(
            "GRAPHSVC_URL or GRAPHSVC_TOKEN is set, but agents reach another service only through `graphsvc sync`."
        )


@commands.command()
def disconnect(agent: Agent, dry_run: DryRun = False) -> None:
    """Remove from an agent all that `connect` added."""
    from graphsvc.local.agents import distill_skill, entries
    from graphsvc.local.agents.hook_script import HookScript
    from graphsvc.local.agents.profiles import get_agent_profile

    profile, home = get_agent_profile(agent), load_settings().home
    if not _apply_changes(entries.plan_disconnect(profile), dry_run):
        return
    HookScript(home, profile.name).remove()
    print_line(f"{profile.title} is disconnected.")
    # Codex and Gemini CLI share one skills directory.
    connected = (get_agent_profile(name) for name in AgentName if HookScript(home, name).path.exists())
    if all(other.skills_directory != profile.skills_directory for other in connected):
        try:
            distill_skill.remove_distill_skill(profile, home)
        except ForbiddenError as error:
            print_notice(f"{distill_skill.get_skill_directory(profile)} was kept: {error}.")


@commands.command()
def mcp() -> None:
    """Serve MCP on stdin and stdout, for an agent to start."""
    from anyio import to_thread

    from graphsvc.api.mcp_tools import create_server
    from graphsvc.client.access import connect_as_agent
    from graphsvc.local.provenance import ensure_machine_id
    from graphsvc.local.sync.event_redaction import redact_recursively
    from graphsvc.local.sync.team_server import ServerRecord

    settings = load_settings()

    def execute_query(document: str, variables: dict[str, Any]) -> dict[str, Any]:
        # Connect for each call, because the service may start, or change its port, during the agent's session.
        directory = str(Path.cwd() / (variables.get("cwd") or ""))
        with connect_as_agent(ServerRecord(settings.home).resolve_settings(settings, directory)) as client:
            return client.execute(document, redact_recursively(variables))

    async def execute_in_thread(document: str, variables: dict[str, Any]) -> dict[str, Any]:
        return await to_thread.run_sync(execute_query, document, variables)

    create_server(execute_in_thread, ensure_machine_id(settings), str(Path.cwd())).run()


def _apply_changes(files: list[SettingsFile], dry_run: bool) -> bool:
    """Print the redacted diff of `files`, and save them unless `dry_run`. Return whether they were saved."""
    from graphsvc.safety.redaction import redact

    # Compute every diff before the first write, so that an error in one file leaves all of them unchanged.
    diff_lines = [line for file in files for line in file.compute_diff()]
    print_line(redact("\n".join(diff_lines)) or "The settings need no change.")
    if dry_run:
        print_line("This was a dry run: nothing was changed.")
        return False
    for file in files:
        file.save()
    return True
