"""Rewrites an action as a verb phrase: `gh pr create` as "create PR". Joins phrases into a title."""

import re
from collections.abc import Iterable

from graphsvc.analysis.lookup_tables import get_word_set
from graphsvc.recurrence.action_classes import get_program
from graphsvc.recurrence.models import EDIT_ACTION_PREFIX

_VERBS = (
    get_word_set("verbs", "read")
    | get_word_set("verbs", "write")
    | get_word_set("english", "imperatives")
    | get_word_set("shell", "verification_verbs")
    | {"stash", "clone", "render", "capture", "wait"}
    | {"assign", "bump", "downgrade", "dump", "load", "pack", "promote", "seed", "sign", "submit"}
) - {"status", "info", "log", "logs", "history", "ps", "top", "up", "down", "new"}
_TASK_SUBCOMMANDS = get_word_set("shell", "task_subcommands")
_NOUN_FIRST_PROGRAMS = get_word_set("shell", "noun_first")
_SCRIPT_EXTENSIONS = tuple(get_word_set("shell", "script_extensions"))
_EXPANSIONS = {
    "fmt": "format",
    "checks": "check",
    "ls": "list",
    "rm": "remove",
    "pr": "PR",
    "prs": "PRs",
    "mr": "MR",
    "checkout": "check out",
}
_PREPOSITIONS = {"comment": "on", "wait": "for"}
_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])")
_API_CALL = re.compile(r"\S+ api (?P<resource>\w[\w-]*)(?P<write> \(write\))?")


def describe_action(action: str) -> tuple[str, str | None]:
    """Return a phrase that starts with a verb, and the program if the phrase does not name it."""
    if action.startswith(EDIT_ACTION_PREFIX):
        return action, None
    if action.endswith(_SCRIPT_EXTENSIONS):
        return f"run {action.rpartition(' ')[2]}", None
    program = get_program(action)
    if call := _API_CALL.fullmatch(action):
        if call["resource"] == "graphql":
            return "post to GraphQL" if call["write"] else "query GraphQL", program
        return f"{'post' if call['write'] else 'read'} {call['resource']}", program
    subcommands = action.removeprefix(program).strip(" .").split()
    if len(subcommands) > 1 and subcommands[0] in _TASK_SUBCOMMANDS and program not in _NOUN_FIRST_PROGRAMS:
        del subcommands[0]
        if not subcommands[0].isalpha() or subcommands[0] not in _VERBS:
            return f"run {subcommands[0]}", program
    is_tool = not subcommands and "_" in action
    words = [word.lower() for word in _WORD.findall(action if is_tool else " ".join(subcommands))]
    verb_indexes = [index for index, word in enumerate(words) if word in _VERBS]
    if not verb_indexes or words == ["run"] or ":" in action:
        return f"run {action}", None
    # A command line has its verb last, as in `pr create`, and a tool's name has it first, as in `create_issue`.
    verb = words.pop(verb_indexes[-1] if len(subcommands) > 1 else verb_indexes[0])
    # The singular noun, as in `gh run view`, would read as a verb.
    objects = ["runs"] if words == ["run"] else words
    if objects and verb in _PREPOSITIONS and _PREPOSITIONS[verb] not in objects:
        objects = [_PREPOSITIONS[verb], *objects]
    return " ".join(_EXPANSIONS.get(word, word) for word in (verb, *objects)), None if is_tool else program


def format_title(phrases: Iterable[str], programs: Iterable[str]) -> str:
    """Join `phrases` into a sentence that ends with those of `programs` that it does not name yet."""
    title = join_with_and(phrases)
    if unnamed_programs := [program for program in programs if program not in title.replace(",", "").split()]:
        title += f" with {join_with_and(unnamed_programs)}"
    return title[:1].upper() + title[1:]


def join_with_and(phrases: Iterable[str]) -> str:
    items = list(phrases)
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))
