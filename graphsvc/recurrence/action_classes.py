"""Sorts actions into the few broad classes that every team has. The procedures within a class are learned."""

import re
from enum import Enum, auto
from functools import lru_cache

_VERSION_CONTROL_PROGRAMS = frozenset({"git", "hg", "jj", "sl", "svn", "p4", "fossil"})
_GENERAL_PURPOSE_ACTION = re.compile(
    r"curl|wget|http|ssh|scp|rsync|open|p?kill|killall|tar|(?:un)?zip|source|\.|python|node|bun|(?:ba|z)?sh"
    r"|(?:go|cargo|docker) run"
)
_STATIC_CHECK_NAMES = {
    "fix lint errors": "lint[:_-]fix",
    "format": "[a-z]*fmt|format|goimports|prettier|black",
    "type-check": "type-?check|check[:-]types|tsc|mypy|pyright",
    "lint": "[a-z]*lint|clippy|vet|shellcheck|staticcheck|rubocop|(?:golangci-lint|ruff|biome)(?: [a-z]+)?",
}
_CHECK_NAMES = _STATIC_CHECK_NAMES | {
    "test": "(?:py|c|unit)?tests?|e2e|jest|(?:vitest|nextest)(?: run)?|rspec|bats",
    "build": "(?:xcode|ms|es)?build|compile",
    "verify": "check|verify|validate",
}
"""For each verb, a pattern of the programs and subcommands that do it. The first match applies."""
_STATIC_CHECK = re.compile(rf"(?<![a-z])(?:{'|'.join(_STATIC_CHECK_NAMES.values())}|[a-z]*check)\b")
_ANY_CHECK = re.compile(rf"(?<![a-z])(?:{'|'.join(_CHECK_NAMES.values())})\b")


class ActionClass(Enum):
    VERSION_CONTROL = auto()
    READ = auto()
    """Reads from another system."""
    CHECK = auto()
    """Builds, formats, lints or tests the code."""
    CHANGE = auto()
    """Anything else, such as a migration, a deployment or a new pull request."""


def classify_action(action: str, *, is_remote_read: bool) -> ActionClass:
    if is_version_control(action):
        return ActionClass.VERSION_CONTROL
    if is_remote_read:
        return ActionClass.READ
    return ActionClass.CHECK if is_static_check(action) or _ANY_CHECK.search(action) else ActionClass.CHANGE


def is_static_check(action: str) -> bool:
    """Return whether `action` is named like a formatter, a linter or a type checker."""
    return _STATIC_CHECK.search(action) is not None


@lru_cache(maxsize=4096)
def find_check_verb(action: str) -> str | None:
    """Return the verb of the check that the last word of `action` starts with, such as "test" for `make test:e2e`.

    This is stricter than `classify_action`, since `make deploy:test` is not safe to repeat."""
    if is_version_control(action):
        return None
    patterns = ((verb, rf"(?:^| )(?:{names})(?:[:_.-]\S*)?$") for verb, names in _CHECK_NAMES.items())
    return next((verb for verb, pattern in patterns if re.search(pattern, action.lower())), None)


def is_version_control(action: str) -> bool:
    return action.partition(" ")[0] in _VERSION_CONTROL_PROGRAMS


def is_general_purpose(action: str) -> bool:
    """Return whether only the arguments of `action` say what it does, as for `curl`."""
    return _GENERAL_PURPOSE_ACTION.fullmatch(action) is not None


def get_program(action: str) -> str:
    """Return `gh` for `gh pr view`, and `tracker` for the tool `tracker.create_issue`."""
    program, has_subcommand, _ = action.partition(" ")
    return program if has_subcommand else program.partition(".")[0]
