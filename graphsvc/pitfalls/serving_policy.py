"""Decides which log text may be served to an agent without a reviewer's approval."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from functools import lru_cache

from graphsvc.analysis.shell.dangerous_commands import is_dangerous
from graphsvc.pitfalls.models import ErrorExcerpt, Fix, Scope
from graphsvc.safety.servable_text import is_servable_text

MAX_COMMAND_LENGTH = 200
MIN_SAFEGUARD_SIMILARITY = 0.8

_TOKEN = re.compile(r"[\w./~+-]+")
_PATH_OR_HOST = re.compile(r"[a-z].*\.[a-z]|\w/\w|^\.\w")
_SAFEGUARD_NAMES = (
    "dry-run", "dryrun", "check", "frozen", "locked", "immutable", "require-hashes", "verify", "strict", "sandbox",
    "read-only", "readonly", "gpg-sign", "ff-only",
)  # fmt: skip
_SAFEGUARD_OPTION = re.compile(rf"--(?:{'|'.join(_SAFEGUARD_NAMES)})\b.*")


def is_servable_command(command: str) -> bool:
    """Whether `command` is one short line of servable text that is not destructive and bypasses no safeguard."""
    is_short_line = len(command) <= MAX_COMMAND_LENGTH and command.isprintable()
    return is_short_line and not is_dangerous(command) and is_servable_text(command)


def contains_safeguard_option(words: Iterable[str]) -> bool:
    """Whether `words` contains an option that restricts a command's effects, such as `--dry-run`, even misspelt."""
    return any(
        _SAFEGUARD_OPTION.fullmatch(word)
        or get_close_matches(word.lstrip("-").partition("=")[0], _SAFEGUARD_NAMES, cutoff=MIN_SAFEGUARD_SIMILARITY)
        for word in words
        if word.startswith("-")
    )


def extract_tokens(text: str) -> set[str]:
    """Return the lower-case words, options and paths in `text`, without quotes or sentence punctuation."""
    return {token.removeprefix("./").rstrip("./") for token in _TOKEN.findall(text.lower())} - {""}


_extract_command_tokens = lru_cache(maxsize=1024)(extract_tokens)


def is_dictated(added_words: Iterable[str], output_tokens: Collection[str], action: str = "") -> bool:
    """Whether an error output supplied `added_words`: all of them, a path or host among them, or their `action`.

    `output_tokens` is the result of `extract_tokens` for that output.
    """
    added_tokens = _extract_command_tokens(" ".join(added_words))
    if any(token in output_tokens and _PATH_OR_HOST.search(token) for token in added_tokens):
        return True
    return any(
        tokens and all(token in output_tokens for token in tokens)
        for tokens in (added_tokens, _extract_command_tokens(action))
    )


def select_excerpt(excerpts: Iterable[ErrorExcerpt], caller: Scope) -> ErrorExcerpt | None:
    """Return the first of `excerpts` that was observed in the project or on the machine of `caller`."""
    return next(
        (
            excerpt
            for excerpt in excerpts
            if (caller.project and excerpt.project == caller.project)
            or (caller.machine and excerpt.machine == caller.machine)
        ),
        None,
    )


def get_visible_fix(fix: Fix | None, caller: Scope) -> Fix | None:
    """Return `fix`, unless it quotes a command or a path from a project other than that of `caller`."""
    return None if fix and fix.projects and caller.project not in fix.projects else fix
