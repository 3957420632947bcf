"""Matches each failed command to the similar commands that the session's instruction files quote."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from msgspec.structs import replace

from graphsvc.analysis.actions import classify_command
from graphsvc.analysis.projects.workspace_paths import Workspace, infer_workspace
from graphsvc.analysis.shell.splitting import split_line
from graphsvc.domain.episodes import AnalyzedTurn
from graphsvc.domain.paths import HOME_DIRECTORY
from graphsvc.domain.sessions import Turn
from graphsvc.domain.steps import Command, DocumentedCommand, Step

_PLACEHOLDER = re.compile(r"<[\w -]+>")
# A shell parses `<a name>` as two redirections, so `<`, `>` and space become private-use characters during parsing.
_PLACEHOLDER_CHARACTERS, _SUBSTITUTE_CHARACTERS = "<> ", "\ue000\ue001\ue002"


def attach_documented_commands(
    turns: Sequence[Turn], analyzed_turns: Sequence[AnalyzedTurn], workspace: Workspace
) -> Iterator[AnalyzedTurn]:
    """Yield `analyzed_turns`, adding to each failed step the matching commands of instruction files seen before it."""
    seen_files: list[tuple[tuple[int, int], str, tuple[str, ...]]] = []
    for position, (turn, analyzed_turn) in enumerate(zip(turns, analyzed_turns, strict=True)):
        for file in turn.instructions:
            directory = turn.calls[file.after_calls - 1].cwd if 0 < file.after_calls <= len(turn.calls) else None
            seen_files.append(
                ((position, file.after_calls), _resolve_path(file.path, directory or workspace.cwd), file.commands)
            )
        if not seen_files or not any(step.error_kind for step in analyzed_turn.steps):
            yield analyzed_turn
            continue
        steps = list(analyzed_turn.steps)
        for index, step in enumerate(steps):
            if step.error_kind:
                matches = (
                    DocumentedCommand(HOME_DIRECTORY.sub("~", path), workspace.get_relative_path(path) or "", quote)
                    for since, path, quotes in seen_files
                    if since <= (position, step.call_index)
                    for quote in quotes
                    if any(_matches_documented_command(step, documented) for documented in parse_quoted_commands(quote))
                )
                steps[index] = replace(step, documented_commands=tuple(dict.fromkeys(matches)))
        yield replace(analyzed_turn, steps=tuple(steps))


@lru_cache(maxsize=4096)
def parse_quoted_commands(quote: str) -> tuple[Command, ...]:
    return split_line(
        _PLACEHOLDER.sub(
            lambda match: match[0].translate(str.maketrans(_PLACEHOLDER_CHARACTERS, _SUBSTITUTE_CHARACTERS)), quote
        )
    )


def restore_placeholders(text: str) -> str:
    """Reverse the character substitution of `parse_quoted_commands`."""
    return text.translate(str.maketrans(_SUBSTITUTE_CHARACTERS, _PLACEHOLDER_CHARACTERS))


def _resolve_path(path: str, directory: str) -> str:
    path = infer_workspace(path).cwd
    return posixpath.normpath(
        path if path.startswith(("~", "$")) else posixpath.join(infer_workspace(directory).cwd, path)
    )


def _matches_documented_command(step: Step, documented: Command) -> bool:
    """Return whether `step` runs the program of `documented` with the same script, subcommand or options."""
    executed = step.command
    if not executed or executed.words[0] != documented.words[0] or len(documented.words) < 2:
        return False
    executed_arguments, documented_arguments = (
        [posixpath.basename(word) for word in command.words[1:]] for command in (executed, documented)
    )
    same_action = classify_command(documented)[0] == step.action
    if documented_arguments[0].startswith("-"):
        return same_action and all(
            word in executed_arguments
            for word in documented_arguments
            if word[:1] not in ("$", _SUBSTITUTE_CHARACTERS[0])
        )
    return executed_arguments[:1] == documented_arguments[:1] and (same_action or "." in documented_arguments[0])
