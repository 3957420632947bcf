"""Terminal output. Control characters are escaped, because text from logs could hold terminal escape sequences."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from graphsvc.domain.display import escape_control_characters

if TYPE_CHECKING:
    from graphsvc.config.progress import ProgressCallback


def format_single_line(text: str) -> str:
    """Collapse all whitespace in `text`, including newlines, and escape control characters."""
    return escape_control_characters(" ".join(text.split()))


def format_indented_lines(lines: Iterable[str]) -> str:
    """Put each item on one line, and indent all lines except the first."""
    return "\n  ".join(map(format_single_line, lines))


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Return `count` with its noun, such as "1,200 sessions". `plural` defaults to `singular` plus "s"."""
    noun = singular if count == 1 else plural or f"{singular}s"
    return f"{count:,} {noun}"


def print_line(text: str = "") -> None:
    print(escape_control_characters(text), flush=True)


def print_notice(text: str) -> None:
    """Print `text` to stderr, so that it never mixes with `--json` output."""
    print(escape_control_characters(text), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=str), flush=True)


@contextmanager
def show_progress_bar() -> Iterator[ProgressCallback]:
    """Yield a callback that draws the current stage's progress on stderr. It does nothing if stderr is not a TTY."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:

        def update_progress(stage: str, completed: int, total: int) -> None:
            if [task.description for task in progress.tasks] != [stage]:
                for task_id in progress.task_ids:
                    progress.remove_task(task_id)
                progress.add_task(stage, total=total if total > 1 else None)
            progress.update(progress.task_ids[0], completed=completed)

        yield update_progress


@contextmanager
def show_stage(stage: str) -> Iterator[None]:
    """Draw an indeterminate progress bar, labelled `stage`."""
    with show_progress_bar() as on_progress:
        on_progress(stage, 0, 0)
        yield


def log_to_stderr() -> None:
    """Print the log records of `graphsvc.local`, from level INFO, for commands that run in the foreground."""
    import logging

    class EscapingFormatter(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return escape_control_characters(super().format(record))

    handler = logging.StreamHandler()
    handler.setFormatter(EscapingFormatter("%(asctime)s %(message)s"))
    logger = logging.getLogger("graphsvc.local")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
