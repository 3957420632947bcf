"""The `import` and `watch` commands, which read agents' log files and upload their sessions."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import AsJson, load_settings
from graphsvc.cli.output import log_to_stderr, print_json, print_line, show_progress_bar
from graphsvc.domain.errors import InvalidInputError

if TYPE_CHECKING:
    from graphsvc.client import Client
    from graphsvc.config.settings import Settings
    from graphsvc.local.report import ImportReport

MAX_DETAIL_LINES = 20

commands = typer.Typer()


@commands.command("import")
def import_logs(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", readable=False, help="Log files or directories.")],
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Put the sessions in this project.")] = None,
    as_json: AsJson = False,
) -> None:
    """Import log files and directories, in any supported format."""
    from dataclasses import asdict

    from graphsvc.client.access import connect_outside_demo

    if missing_paths := [str(path) for path in paths if not path.exists()]:
        raise InvalidInputError(f"No such file or directory: {', '.join(missing_paths)}. Nothing was imported.")
    settings = _load_non_demo_settings()
    with connect_outside_demo(settings) as client:
        report = import_with_progress(client, settings, paths, project)
    if as_json:
        print_json(asdict(report))
    else:
        print_report(report)
    if not report.has_logs:
        raise InvalidInputError(
            "No log could be read. graphsvc reads Claude Code, Codex, Gemini CLI, OpenCode, Copilot CLI, pi and "
            "Cursor logs, ATIF, OpenTelemetry, and OpenAI or Anthropic messages."
        )


@commands.command()
def watch(
    directories: Annotated[list[Path] | None, typer.Argument(metavar="DIR", help="Default: your agents' own.")] = None,
) -> None:
    """Import logs as they are written, in the foreground."""
    import threading

    from graphsvc.config.log_rotation import start_log_rotation
    from graphsvc.local import watcher
    from graphsvc.local.discovery import get_agent_log_directories

    settings = _load_non_demo_settings()
    log_to_stderr()
    start_log_rotation(settings.get_log_file("watcher"))
    watcher.watch_logs(settings, directories or get_agent_log_directories(), threading.Event())


def import_with_progress(
    client: Client, settings: Settings, paths: list[Path], project: str | None = None
) -> ImportReport:
    from graphsvc.local.import_history import record_import
    from graphsvc.local.importer import import_paths
    from graphsvc.local.provenance import Provenance, ensure_machine_id

    provenance = Provenance(ensure_machine_id(settings), project)
    started_at = time.time()
    with show_progress_bar() as on_progress:
        report = import_paths(client, paths, provenance, on_progress)
    record_import(settings.home, paths, report, started_at)
    return report


def print_report(report: ImportReport) -> None:
    details = report.format_details()
    for line in details[:MAX_DETAIL_LINES]:
        print_line(line)
    if len(details) > MAX_DETAIL_LINES:
        print_line(f"... and {len(details) - MAX_DETAIL_LINES} more, which `graphsvc import --json` lists.")
    print_line(report.format_summary())


def _load_non_demo_settings() -> Settings:
    """Load the settings, or raise `InvalidInputError` while the demo is active."""
    from graphsvc.client.access import is_demo_active

    settings = load_settings()
    if is_demo_active(settings):
        raise InvalidInputError(
            "This home is showing the demo, which takes no other logs. "
            "Leave it with `graphsvc up` or `graphsvc up --no-import`."
        )
    return settings
