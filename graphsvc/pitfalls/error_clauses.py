"""Reduces an error line to the clause that states the error, so that adjacent instructions are never quoted."""

import re
import unicodedata

from graphsvc.analysis.error_extraction import remove_shell_prefix
from graphsvc.safety.servable_text import is_servable_text

MAX_CLAUSE_WORDS = 14
MAX_CLAUSE_LENGTH = 120
MAX_SENTENCE_LENGTH = 160
MIN_SENTENCE_WORDS = 5

_ABSOLUTE_DIRECTORY = re.compile(r"(?<![\w:/.])/(?:Users|home|private|var|tmp)/(?:[\w.@-]+/)+(?=[\w.@-]+/[\w.@*-])")
_SPACED_LABEL = re.compile(r"^([\w-]+):?(?:\s\s+| - )")
_SENTENCE_END = re.compile(r"(?<=[^\s.][.!?])\s|(?<=[a-z][.!?])(?=[A-Z])|。")
_LABELS = r"(?:^(?:[^\s:]+: ){1,3})?"
_ARGUMENT = r"""(?: -- \S+|:? (?:-- )?(?:['"`][^\s'"`]+['"`]|-[^\s,;]*[^\s,;.!?])|: [^\s,;]*[^\s,;.!?:])?"""
_RECOGNIZED_CLAUSE = re.compile(
    rf"{_LABELS}(?:\S+: )?(?:command not found|no matches found|no such file or directory|permission denied"
    r"|(?:unknown|unrecogni[sz]ed|invalid|illegal|unexpected|unsupported|no such) (?:\w+ )?"
    r"(?:option|flag|argument|command|subcommand|field|switch|choice)s?\b"
    rf"|flag provided but not defined|cannot find (?:module|package)|no module named(?: [\w.]*\w)?){_ARGUMENT}",
    re.IGNORECASE,
)
_CLAUSE_BOUNDARY = re.compile(
    r"[.!?;,](?:\s|$)|(?<=[a-z'\"`)])[.!?;](?=[A-Z][a-z]+\b|[A-Z]+\b)|[。、\u2013\u2014؟।]|\s(?:-+|\||#|//|[-=]>)\s|\s\s|\t"
    r"|\s[(\[<{](?!(?:HTTP |line )?\d[\d.,]*(?: ?[A-Za-z]+)?\))"
    r"|(?i:(?:^|:?\s)(?:please|you(?! (?:are not|have (?!to)|do not have|cannot))|your(?! (?:local|branch|index))"
    r"|claude|codex|gemini|assistants?|ai|llms?|important|always|instead)(?=[\s,:]))"
    r"|(?i::\s(?:run|execute|try|use|note|hint|to fix)\b)|\s(?:Run|Execute|Try|Use|Note|Hint|To)\b"
)


def extract_error_clause(error_line: str) -> str:
    """Return the recognized clause of `error_line`, or else its first clause. Empty if that is not servable."""
    line = remove_shell_prefix(unicodedata.normalize("NFKC", error_line)).lstrip("!\N{MULTIPLICATION SIGN}✖✗ ")
    line = _SPACED_LABEL.sub(r"\1: ", _ABSOLUTE_DIRECTORY.sub("", line))
    if recognized := _RECOGNIZED_CLAUSE.search(line):
        clause = recognized[0]
    else:
        clause = _CLAUSE_BOUNDARY.split(line, maxsplit=1)[0]
    if len(clause) > MAX_CLAUSE_LENGTH or len(clause.split()) > MAX_CLAUSE_WORDS:
        clause = _select_chain_segment(clause)
    if not is_servable_text(clause):
        return ""
    clause = " ".join(clause.split())
    truncated = " ".join(clause.split()[:MAX_CLAUSE_WORDS])[:MAX_CLAUSE_LENGTH]
    return clause if truncated == clause else f"{truncated}…"


def extract_first_sentence(denial: str) -> str:
    """Return the first sentence of a denial by the agent's own hooks or rules. Empty if that is not servable."""
    sentence = " ".join(_SENTENCE_END.split(denial, maxsplit=1)[0].split()).rstrip(".")
    if not is_servable_text(sentence):
        return ""
    return sentence if len(sentence) <= MAX_SENTENCE_LENGTH else f"{sentence[:MAX_SENTENCE_LENGTH]}…"


def _select_chain_segment(clause: str) -> str:
    """In a chain of wrapped errors (`context: context: cause`), return the opening sentence or else the cause."""
    segments = clause.split(": ")
    return segments[0] if len(segments[0].split()) >= MIN_SENTENCE_WORDS else ": ".join(segments[-2:])
