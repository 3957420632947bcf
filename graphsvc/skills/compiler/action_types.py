"""Classifies step labels by the patterns in `actions.toml`. A label is an action, as `get_label` refines it."""

import re
import tomllib
from collections.abc import Iterator
from functools import lru_cache
from importlib.resources import files
from typing import NamedTuple

from graphsvc.domain.steps import Step
from graphsvc.recurrence.action_classes import find_check_verb, is_version_control

ACTION_TABLES = tomllib.loads(files(__package__).joinpath("actions.toml").read_text(encoding="utf-8"))
BRANCH_SUFFIX = " -b"


class Reversal(NamedTuple):
    """The label of a step that suspends something, such as a downgrade, and that of a step that restores it."""

    suspending: str
    restoring: str
    is_symmetric: bool
    """Whether the two may also come in the reverse order, as `up` and then `down`."""


def get_label(step: Step) -> str:
    """Return the action of `step`, followed by `BRANCH_SUFFIX` if it creates a branch instead of switching to one."""
    words = step.command.words if step.command and step.action in ("git checkout", "git switch") else ()
    return step.action + BRANCH_SUFFIX * any(word in ACTION_TABLES["branch_options"] for word in words)


def matches_table(table: str, label: str) -> bool:
    return bool(re.search(ACTION_TABLES[table], label.lower()))


@lru_cache(maxsize=4096)
def find_phrase(label: str) -> str | None:
    """Return how a title describes `label`, if the `phrases` table has a pattern for it."""
    return next((phrase for pattern, phrase in ACTION_TABLES["phrases"] if re.search(pattern, label.lower())), None)


def is_high_impact(label: str) -> bool:
    return matches_table("high_impact", label) and not is_version_control(label)


def is_check(label: str) -> bool:
    """Return whether `label` formats, lints, builds or tests, and so can be repeated without further effect."""
    return find_check_verb(label) is not None


@lru_cache(maxsize=16384)
def matches_pair(table: str, first: str, second: str) -> bool:
    return any(re.search(left, first) and re.search(right, second) for left, right in ACTION_TABLES[table])


@lru_cache(maxsize=16384)
def find_reversal(first: str, second: str) -> Reversal | None:
    """Return the reversal that two labels of the same program form, in either order."""
    return next(_iterate_reversals(first, second), None) or next(_iterate_reversals(second, first), None)


def list_restoring_labels(label: str) -> list[str]:
    """Return the labels that would restore what `label` suspends, if it is a stash or takes a migration back."""
    if label == "git stash":
        return ["git stash pop"]
    rows = ACTION_TABLES["reversals"] if matches_table("migration", label) else ()
    return [label.removesuffix(verb) + restoring_verbs[0] for verb, restoring_verbs, _ in rows if label.endswith(verb)]


def _iterate_reversals(suspending: str, restoring: str) -> Iterator[Reversal]:
    words, other_words = (re.split("[ :_.-]", label) for label in (suspending, restoring))
    is_same_tool = words[0] == other_words[0] and (words[0] != "git" or "stash" in other_words)
    for verb, restoring_verbs, is_symmetric in ACTION_TABLES["reversals"] if is_same_tool else ():
        if words[-1] == verb and other_words[-1] in restoring_verbs:
            yield Reversal(suspending, restoring, is_symmetric and not matches_table("migration", suspending))
