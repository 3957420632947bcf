"""The `doctor` command, which checks the whole installation."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from graphsvc.cli.agents import AgentName
from graphsvc.cli.common import AsJson, load_settings
from graphsvc.cli.output import format_count, format_single_line, print_json, print_line
from graphsvc.domain.errors import UnavailableError

if TYPE_CHECKING:
    from graphsvc.config.settings import Settings
    from graphsvc.local.doctor.findings import Finding

commands = typer.Typer()


@commands.command()
def doctor(as_json: AsJson = False) -> None:
    """Check the installation, and say how to fix each problem."""
    from dataclasses import asdict

    from graphsvc.local.doctor.findings import Severity

    findings = []
    for finding in _run_checks(load_settings()):
        findings.append(finding)
        if not as_json:
            _print_finding(finding)
    problem_count = sum(finding.status is Severity.PROBLEM for finding in findings)
    if as_json:
        print_json({"ok": not problem_count, "checks": list(map(asdict, findings))})
    if problem_count:
        raise UnavailableError(f"Found {format_count(problem_count, 'problem')}. Each is listed with its fix.")


def _run_checks(settings: Settings) -> Iterator[Finding]:
    from graphsvc.local.agents.profiles import get_agent_profile
    from graphsvc.local.discovery import get_agent_log_directories, list_files
    from graphsvc.local.doctor import logs
    from graphsvc.local.doctor.agents import check_agent
    from graphsvc.local.doctor.processes import Installation
    from graphsvc.local.doctor.retention import check_retention
    from graphsvc.local.import_history import read_import_history

    installation = Installation(settings)
    yield from installation.check_processes()
    yield installation.check_disk()
    for name in AgentName:
        yield from check_agent(get_agent_profile(name), installation)

    listings = {directory: list_files([directory]) for directory in get_agent_log_directories() if directory.exists()}
    watcher = installation.record and installation.record.watcher
    yield from logs.check_directories(listings, watcher.directories if watcher else None)
    history = read_import_history(settings.home)
    restart_command = installation.start_command if installation.is_importing else None
    yield logs.check_last_import(history, listings, time.time(), restart_command)
    yield from logs.check_skipped_files(history)
    yield from check_retention(listings, time.time(), is_importing=installation.is_importing)


def _print_finding(finding: Finding) -> None:
    print_line(f"{finding.status:<9}{finding.check:<18}{format_single_line(finding.detail)}")
    if finding.fix:
        print_line(f"{'':<27}Fix: {finding.fix}")
