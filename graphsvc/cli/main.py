"""The entry point of the `graphsvc` command.

Every command module is imported here, so each one imports slow modules inside its functions, to keep start-up fast.
"""

import atexit
import gc
import io
import os
import sys

import typer

from graphsvc.cli import (
    admin,
    agents,
    browser,
    candidates,
    distill,
    doctor,
    entities,
    import_logs,
    lifecycle,
    pitfalls,
    preflight,
    projects,
    recurrence,
    report,
    rules,
    run_skill,
    scan,
    service,
    sessions,
    skills,
    sync,
    tokens,
)
from graphsvc.cli.output import print_notice
from graphsvc.domain.errors import GraphsvcError, UnavailableError

POSIX_COMMANDS = ("up", "serve", "sync", "connect", "doctor")
"""These need Unix sockets or a POSIX shell."""

app = typer.Typer(
    help="Find what your AI agents keep repeating, and keep getting wrong.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
# `--help` lists the commands in this order.
for module in (
    lifecycle,
    import_logs,
    scan,
    recurrence,
    sessions,
    report,
    preflight,
    entities,
    candidates,
    run_skill,
    agents,
    service,
    doctor,
    sync,
    admin,
    browser,
):
    app.add_typer(module.commands)
app.add_typer(pitfalls.commands, name="pitfalls")
app.add_typer(skills.commands, name="skills")
app.add_typer(rules.commands, name="rules")
app.add_typer(distill.commands, name="distill")
app.add_typer(projects.commands, name="project")
app.add_typer(tokens.commands, name="token")


@app.callback()
def _require_supported_platform(context: typer.Context) -> None:
    if context.invoked_subcommand in POSIX_COMMANDS and sys.platform == "win32":
        raise UnavailableError(
            f"On Windows, `graphsvc {context.invoked_subcommand}` needs WSL. Run `wsl --install`, and install graphsvc "
            "there. It reads the logs of agents on Windows with `graphsvc import /mnt/c/Users/NAME/.claude/projects`."
        )


def main() -> None:
    """Run the command in `sys.argv`. An exception becomes one line on stderr, unless GRAPHSVC_DEBUG is set."""
    # The garbage collections at interpreter shutdown take a tenth of a short command's time.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="graphsvc")
    except Exception as error:
        if os.environ.get("GRAPHSVC_DEBUG"):
            raise
        print_notice(_format_error(error))
        sys.exit(1)


def _format_error(error: Exception) -> str:
    if isinstance(error, GraphsvcError | OSError):
        return f"Error: {error}"
    return f"Error: a bug in graphsvc ({type(error).__name__}: {error}). Set GRAPHSVC_DEBUG=1 to see where."
