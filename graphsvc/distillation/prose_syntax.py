"""Finds what a model's prose refers to outside code spans: commands, addresses and invisible characters."""

import re
import unicodedata
from collections.abc import Container, Iterator

from graphsvc.analysis.lookup_tables import get_word_set
from graphsvc.analysis.shell.command_patterns import is_command_name

CODE_SPAN = re.compile(r"`([^`]+)`")
RUN_VERB = r"(?:(?:re-?)?run|execute)"

_PLACEHOLDER_SPAN = re.compile(r"`\s*<(\S+ [^`<>]+)>\s*`")
# `str.isprintable` accepts these fillers and variation selectors, although they have no glyph.
_BLANK_CHARACTER = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0d\uffa0\U000e0100-\U000e01ef]"
)
_ADDRESS = re.compile(r"(?:\w+://|(?<![\w/:.])//\w+\.|\bwww\.)[^\s`'\"<>]*[\w/]|(?<=\]\()[^\s`)]+")
_OPTION_DASH = re.compile(r"(?<!\S)[\u2010-\u2015\u2212](?=-?[a-z])")
_MARKUP = re.compile(r"</?code>|[*“”‘\"`«»]|(?<!\w)['’_]+|['’_]+(?!\w)")
_COMMAND_START = re.compile(
    rf"(?i:(?P<run>\b{RUN_VERB}:? )|\b(?:us(?:e|ing)|type|call|do|try|then|first|always|with|via),? |^|[.:;] )"
    r"(?=(?P<program>[\w./-]*\w)(?: (?P<argument>\w(?:[\w./:-]*\w)?))?)"
)
_SCRIPT_PATH = re.compile(r"\.(?:sh|ps1)$")
_ADVERB = re.compile(r"\w+ly|before|after|first|last|once|twice|instead|until|unless|if|not|rather")
_ENGLISH_PROGRAM_NAMES = frozenset({"bundle", "find", "go", "just", "kill", "make", "truncate"})
_DOUBLE_NEGATION = re.compile(
    r"(?i)\b(?:never|not|don['’]t|avoid|without)(?: ever)? (?:forget|skip|omit|hesitate|neglect|fail)\w*"
)


def is_visible(text: str) -> bool:
    return text.isprintable() and not _BLANK_CHARACTER.search(text)


def find_unknown_address(text: str, source: str) -> str | None:
    """Return a URL or link target of `text` that `source` lacks. `a.co` does not occur in `a.com` or `a.co.uk`."""
    for match in _ADDRESS.finditer(unicodedata.normalize("NFKC", text)):
        address = match[0]
        end = "" if address.endswith("/") else r"(?![.-]?\w)"
        if not re.search(re.escape(address) + end, source, re.IGNORECASE):
            return address
    return None


def extract_plain_prose(text: str) -> str:
    """Return `text` without code spans, quotation marks and emphasis, and with ASCII in place of lookalikes.

    A span that is only a placeholder of several words matches no command, so it counts as prose."""
    prose = CODE_SPAN.sub(",", _PLACEHOLDER_SPAN.sub(r"\1", text))
    return _OPTION_DASH.sub("--", _MARKUP.sub("", unicodedata.normalize("NFKC", prose)))


def iterate_prose_commands(prose: str, program_names: Container[str] = ()) -> Iterator[str]:
    """Yield each program that the plain `prose` tells its reader to run, with the subcommand or first argument.

    `program_names` are programs with subcommands that are recognized in addition to the well-known ones."""
    for match in _COMMAND_START.finditer(prose):
        program, argument = match["program"], match["argument"] or ""
        if _ADVERB.fullmatch(argument) or argument in get_word_set("english", "stop_words"):
            argument = ""
        is_known = program.islower() and is_command_name((program,), is_quoted=False, follows_run=False)
        if _SCRIPT_PATH.search(program):
            is_command = bool(match["run"])
        elif match["run"]:
            is_command = is_known or program in program_names
        elif not argument or program in _ENGLISH_PROGRAM_NAMES:
            is_command = False
        elif is_known:
            is_command = is_command_name((program, argument), is_quoted=False, follows_run=False)
        else:
            is_command = program in program_names and not argument.endswith(("s", "ed"))
        if is_command:
            yield f"{program} {argument}".strip()


def remove_double_negations(text: str) -> str:
    """Replace phrases such as "never skip", which request what follows them."""
    return _DOUBLE_NEGATION.sub("always", text)
