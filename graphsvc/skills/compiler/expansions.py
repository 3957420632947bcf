"""Marks the parts of a word that the shell expanded, so that `~/a` and `'~/a'` compare and render differently."""

import re
from functools import lru_cache

from graphsvc.analysis.shell.splitting import UNKNOWN_TEXT
from graphsvc.analysis.shell.wrappers import ASSIGNMENT
from graphsvc.domain.paths import HOME_DIRECTORY
from graphsvc.domain.steps import Command, Step
from graphsvc.safety import REDACTION_MARKER, contains_random_value
from graphsvc.safety.injection import is_injection

HOME, STAR = "\0", "\1"
"""Stand for the home directory and for an unquoted `*`. These characters are removed from the words of a log."""
SECRET_SOURCE = f"{REDACTION_MARKER}\2"
"""Precedes the name and call index of the shell variable from which a redacted value was read."""

_MARKERS = re.compile("[\0\1\2]")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_QUOTED = re.compile(r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.)[^\s'"]*""", re.DOTALL)
_LEADING_TILDE, _ASSIGNED_TILDE = re.compile(r"^~(?=/|$)"), re.compile(r"(?<=[=:])~(?=[/:]|$)")
_RUN_SPECIFIC = re.compile(
    rf"\$[({{]|`|^\$|^~[^/]|{REDACTION_MARKER}|{re.escape(UNKNOWN_TEXT)}"
    r"|(?:^|[=: ])(?:/(?:tmp|private|var/folders|var/tmp|home|Users|root)/|[A-Za-z]:[\\/]Users)"
)


def mark_expansions(word: str, step: Step, *, is_word: bool = True) -> str:
    """Return `word` with `HOME` and `STAR` markers, and each variable of unknown value as `${NAME}` or `$(...)`.

    Without `is_word` it is the text of a here-document, in which only variables expand."""
    assert step.command
    command, is_glob = step.command, word in step.command.globs
    variables = dict(command.unresolved_variables)
    if "HOME" in variables:
        variables["HOME"] = HOME
    word = _mark_secret_source(_MARKERS.sub("", word), command, step.call_index)
    word = _VARIABLE.sub(lambda match: variables.get(match[1] or match[2], match[0]), word)
    if not is_word:
        return word
    if "~" in word and not _is_tilde_quoted(word, command):
        word = (_ASSIGNED_TILDE if ASSIGNMENT.match(word) else _LEADING_TILDE).sub(HOME, word)
    # A dot directory has the same path in every home directory. Any other path belongs to one machine.
    if word.startswith("/") and (home := HOME_DIRECTORY.match(word)) and word.startswith("/.", home.end()):
        word = HOME + word[home.end() :]
    return word.replace("*", STAR) if is_glob else word


def remove_markers(text: str) -> str:
    """Return `text` as a person would type it."""
    return re.sub(r"\x02\w+:\d+", "", text).replace(HOME, "~").replace(STAR, "*")


@lru_cache(maxsize=4096)
def is_literal(text: str) -> bool:
    """Return whether `text` means the same in every run and on every machine, and is safe to write into a skill."""
    return not (_RUN_SPECIFIC.search(text) or contains_random_value(text) or (" " in text and is_injection(text)))


def _is_tilde_quoted(word: str, command: Command) -> bool:
    """Search the command's source, and then its whole line, which also has its redirections and variables."""
    fragment = word[word.index("~") :].split()[0]
    for source in (command.text, command.line):
        if re.search(rf"{re.escape(fragment)}(?![\w/.-])", _QUOTED.sub(" ", source)):
            return False
        if any(fragment in re.sub(r"""['"\\]""", "", quoted) for quoted in _QUOTED.findall(source)):
            return True
    return False


def _mark_secret_source(word: str, command: Command, call_index: int) -> str:
    """Identify a redacted value by its variable, if the line assigns that once. Nothing is derived from the secret."""
    if REDACTION_MARKER not in word or REDACTION_MARKER in command.text:
        return word
    names = {word.partition("=")[0]} if word in command.prefix else set(re.findall(r"\$\{?(\w+)", command.text))
    names = {name for name in names if re.search(rf"\b{re.escape(name)}=\W?{REDACTION_MARKER}", command.line)}
    if len(names) != 1 or command.line.count(f"{(name := names.pop())}=") != 1:
        return word
    return word.replace(REDACTION_MARKER, f"{SECRET_SOURCE}{name}:{call_index}")
