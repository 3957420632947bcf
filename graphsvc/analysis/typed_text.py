"""Separates the text that a user typed in a prompt from the text that they pasted."""

import re

MAX_TYPED_LENGTH = 600
MAX_EDGE_LENGTH, MAX_SENTENCE_LENGTH = 300, 200

_MARKED_PASTE = re.compile(
    r"<(pasted[-_]\w+ [^<>\n]*)>.*?</\1>|<(pasted[-_]\w+)[^<>\n]*>.*?(?:</\2[^<>\n]*>|\Z)"
    r"|\[(?:Pasted (?:text|Text|Content)\b|Image #)[^\]\n]*\]",
    re.DOTALL,
)
_SHELL_PROMPT = r"""
    [\u276f➜λ$][ ]
  | (?:\([\w.-]+\)[ ])?\[?[\w.-]+@[\w.-]+(?::[^\s$\#%]*|[ ][^\s$\#%>]+)?[ ]?[$\#%>](?:[ ]|$)  # user@host:~/app$
  | (?:PS[ ])?[A-Z]:\\[^>\n]{0,200}> | PS[ ]/[^>\n]{0,200}>
  | ~[^\s$%>]*[ ](?:\([^)\n]{1,100}\)[ ]?)?[$%>\u276f][ ] | (?:ba|z)?sh-[\d.]+[$\#][ ]
  | [^\n]{0,100}[\ue0a0-\ue0d7]  # The Powerline glyphs of a prompt theme.
  | [\w.~/-]+[ ]on[ ]\S+[ ](?:[^\n]{0,100}[ ])?(?:via|took)[ ][^\n]{1,100}\n\u276f[ ]  # Starship
  | [╭┌]─
"""
# From a shell prompt or a task runner's prefix, up to a closing paragraph of one line.
_TERMINAL_PASTE = re.compile(
    rf"^(?:{_SHELL_PROMPT}|\[\w+:[\w:-]+\][ ]).*?(?=\n\n[^\n]{{1,300}}\Z|\Z)", re.DOTALL | re.MULTILINE | re.VERBOSE
)
_FENCED = re.compile(r"(```|~~~).*?(?:\1|\Z)|<(\w[\w-]*)(?: [\w-]+=[^<>\n]*)?>.*?(?:</\2\b[^<>\n]*>|\Z)", re.DOTALL)
_QUOTED = re.compile(r"\"[^\"]{40,}\"|“[^”]{40,}”")
_PASTED_LINE = re.compile(r"^(?:\s{2}|\t|\s*(?:[>|#$+│⎿⏺●]|//))|\.\w+:\d+|\*\*|[;{}]\s*$|\b[Ll]ines? \d+")
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\.{2,}|\s[-\u2013—]\s")


def remove_pastes(message: str) -> str:
    """Remove terminal transcripts and the text that the agent's client marks as pasted."""
    return _TERMINAL_PASTE.sub("", _MARKED_PASTE.sub("\n", message).strip()).strip()


def mask_quoted_text(message: str, replacement: str) -> str:
    """Replace code blocks, XML elements and long quotations in `message` with `replacement`."""
    return _QUOTED.sub(replacement, _FENCED.sub(replacement, message))


def extract_typed_sentences(message: str) -> list[str]:
    """Return the short sentences of `message` that are outside code, quotations and pastes.


    A long message is assumed to be mostly pasted, so only its first line and last paragraph are read.
    """
    message = remove_pastes(message)
    if len(message) > MAX_TYPED_LENGTH:
        first, last = message.strip().partition("\n")[0], message.strip().rpartition("\n\n")[2]
        is_document = message.lstrip().startswith(("#", "---", "<")) or "\n#" in message or "**" in message
        edges = [first] if is_document else [first, last]
        message = "\n".join(paragraph for paragraph in edges if len(paragraph) <= MAX_EDGE_LENGTH)
    unquoted = mask_quoted_text(message, "\n")
    lines = (line for line in unquoted.splitlines() if not _PASTED_LINE.search(line))
    sentences = (sentence.strip(" -*").replace("’", "'") for line in lines for sentence in _SENTENCE_END.split(line))
    return [sentence for sentence in sentences if 0 < len(sentence) <= MAX_SENTENCE_LENGTH]
