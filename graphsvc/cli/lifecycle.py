"""The `up`, `down` and `serve` commands, which start and stop the service, its Neo4j server and the log watcher."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphsvc.cli.common import load_settings, print_demo_notice
from graphsvc.cli.import_logs import import_with_progress, print_report
from graphsvc.cli.output import print_line, print_notice, show_progress_bar
from graphsvc.cli.scan import scan_checkouts

if TYPE_CHECKING:
    from graphsvc.config.settings import Settings
    from graphsvc.local.daemons import DaemonManager

commands = typer.Typer()


@commands.command()
def up(
    demo: Annotated[bool, typer.Option("--demo", help="Show a made-up history, until the next plain `up`.")] = False,
    no_import: Annotated[bool, typer.Option("--no-import", help="Neither read nor watch any logs.")] = False,
) -> None:
    """Start in the background, then import and watch your logs."""
    from graphsvc.client import access
    from graphsvc.local.daemons import DaemonManager

    environment_settings = load_settings()
    settings = access.get_local_service_settings(environment_settings)
    daemons = DaemonManager(settings)
    with daemons.lock_home(on_wait=print_lock_wait_notice):
        daemons.stop_watcher()
        with show_progress_bar() as on_progress:
            daemons.start_service(on_progress)
        if demo:
            access.enter_demo(settings)
            print_demo_notice()
        else:
            access.leave_demo(settings)
        if demo and not no_import:
            _load_demo(settings)
        elif not no_import:
            try:
                _import_and_watch_agent_logs(settings, daemons)
            except BaseException:
                print_notice(
                    "The import did not finish, and logs are not being watched. What was imported stays. "
                    "`graphsvc up` continues, and `graphsvc down` stops the service."
                )
                raise
        _print_overview(settings, daemons, is_demo=demo)
    if environment_settings != settings:
        print_notice("GRAPHSVC_URL or GRAPHSVC_TOKEN is set: `up` ignored it, but other commands follow it.")


@commands.command()
def down() -> None:
    """Stop all that `up` or `sync` started. The data stays."""
    from graphsvc.local.daemons import DaemonManager

    settings = load_settings()
    stopped = False
    if settings.home.exists():
        daemons = DaemonManager(settings)
        with daemons.lock_home(on_wait=print_lock_wait_notice):
            stopped = daemons.stop()
    print_line("Stopped." if stopped else "Nothing was running.")


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: the last one, or a free one.")] = None,
) -> None:
    """Run the service in the foreground."""
    from graphsvc.api import server
    from graphsvc.config.log_rotation import start_log_rotation
    from graphsvc.local.daemons import DaemonManager

    settings = load_settings()
    daemons = DaemonManager(settings)
    start_log_rotation(settings.get_log_file("service"))
    server.serve(
        settings,
        host,
        port,
        lambda service: service.supervise_process("watcher", daemons.is_watcher_down, daemons.restart_watcher),
    )


@commands.command(hidden=True)
def resume() -> None:
    """Start again what `up` or `sync` started. A hook runs this in the background."""
    from graphsvc.local.autostart import Autostart
    from graphsvc.local.daemons import DaemonManager
    from graphsvc.local.launch_record import LaunchRecordFile

    home = load_settings().home

    def start_daemons() -> bool:
        if not (record := LaunchRecordFile(home).read()):
            return False
        environment = record.build_environment(os.environ) | {"GRAPHSVC_HOME": str(home)}
        os.environ.clear()
        os.environ.update(environment)
        return DaemonManager(load_settings()).resume()

    Autostart(home).run(start_daemons)


def print_lock_wait_notice() -> None:
    print_notice("Waiting for another `graphsvc up` or `down` to finish.")


def _load_demo(settings: Settings) -> None:
    """Generate the demo's logs and checkouts, import them into the demo tenant, and distil its proposals."""
    from graphsvc.client.access import connect
    from graphsvc.local.demo.checkouts import write_checkouts
    from graphsvc.local.demo.distillation import submit_prepared_answers
    from graphsvc.local.demo.history import ensure_demo_history

    _import_directories(settings, [ensure_demo_history(settings.home / "demo")])
    with connect(settings) as client:
        scan_checkouts(client, write_checkouts(settings.home / "demo-checkouts"), ignore_repository=True)
        submit_prepared_answers(client)
    print_line(
        "No model was called: the demo's distilled proposals are prepared answers, which the real verifier checked "
        "against its logs. `graphsvc review` shows them."
    )


def _import_and_watch_agent_logs(settings: Settings, daemons: DaemonManager) -> None:
    from graphsvc.local.discovery import get_agent_log_directories, get_claude_log_directories

    directories = get_agent_log_directories()
    notice_marker = settings.home / "told-of-log-deletion"
    if not _import_directories(settings, [directory for directory in directories if directory.exists()]):
        print_line("No logs were found in:" + "".join(f"\n  {directory}" for directory in directories))
        print_line("Try `graphsvc up --demo` for a made-up history, or `graphsvc import PATH` for logs kept elsewhere.")
    elif not notice_marker.exists() and any(
        any(directory.rglob("*.jsonl")) for directory in get_claude_log_directories()
    ):
        print_line(
            "Claude Code deletes its logs after 30 days unless you raise cleanupPeriodDays. What is imported stays."
        )
        notice_marker.touch(mode=0o600)
    _scan_project_checkouts(settings)
    daemons.start_watcher(directories)
    print_line("Watching for new sessions.")


def _scan_project_checkouts(settings: Settings) -> None:
    """Scan the manifests of each project that has a git work tree on this machine."""
    from graphsvc.client.access import connect
    from graphsvc.local.scanning import find_main_work_tree

    with connect(settings) as client:
        work_trees = {project["name"]: find_main_work_tree(project["checkouts"]) for project in client.projects()}
        scan_checkouts(client, {name: directory for name, directory in work_trees.items() if directory})


def _import_directories(settings: Settings, directories: list[Path]) -> bool:
    """Import the logs in `directories` and print a report. Return whether there were any logs."""
    from graphsvc.client.access import connect

    for directory in directories:
        print_line(f"Reading {directory}")
    with connect(settings) as client:
        report = import_with_progress(client, settings, directories)
    if report.has_logs or report.skipped:
        print_report(report)
    return report.has_logs


def _print_overview(settings: Settings, daemons: DaemonManager, *, is_demo: bool) -> None:
    """Print the service's URLs, and then the overview of the history."""
    from graphsvc.cli.overview import print_overview
    from graphsvc.client.access import connect

    with connect(settings) as client:
        print_line(f"\nWorkbench:     {client.url}/workbench (`graphsvc open` signs you in)")
        print_line(f"GraphQL:       {client.url}/graphql")
        if browser_url := daemons.get_browser_url():
            print_line(f"Neo4j Browser: {browser_url}")
        print_overview(client, settings.home, is_demo=is_demo)
