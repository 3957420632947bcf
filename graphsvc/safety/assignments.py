"""Locates secrets by name: in assignments, options, fields, configuration lines and sentences.

The public patterns are in RE2 syntax. Each `locate_*` function takes a match of one of them over UTF-8 bytes, and
returns the byte spans to redact, or an empty list for a false positive. `redaction.py` pairs them.
"""

import re
from typing import Any

from graphsvc.safety.names import NAME_KEYWORDS, Sensitivity, classify_name, is_metadata_name
from graphsvc.safety.patterns import CUT, VALUE, Span, get_value_span
from graphsvc.safety.randomness import contains_random_value
from graphsvc.safety.secret_detection import (
    contains_common_word,
    is_code,
    is_identifier,
    is_opaque_value,
    is_placeholder,
    is_secret_like,
    is_secret_literal,
    is_slug,
)

_NAME = rf"([\w.-]*(?i:{NAME_KEYWORDS})(?:(?:[_0-9-]|[A-Z][a-z])[\w-]*|\.(?:prod|dev|stag|pypi|\d)\w*)?)"
_QUOTE = r"""(?:\\*["'])"""
_MARKUP = r"(?:[ *`]|\xc2\xa0)"
_LINE_START = r"(?m)^(?:[\w./-]+:)?(?:\d+:| *\d+(?:\t|\xe2\x86\x92))?[ \t+#-]*"

# Groups: the name, the separator, then the value.
ASSIGNMENTS = (
    rf"{_NAME}({_QUOTE}?\]?(?:=|[ \t]*(?:\?=|:=|:-|=>|=|:)[ \t]*)){CUT}{VALUE}",
    rf"\s--?{_NAME}( +){CUT}{VALUE}",
    rf"\b(?:set|ENV|setx|setenv|config) (?: *--?\w+ )* *(?:[\w./-]*:)?{_NAME}( +){CUT}{VALUE}",
)
# Groups: the name, then the value, which is known to be data.
LITERALS = (
    rf"""(?i:define|setenv|put|set|setdefault|setProperty|getenv|environ\.get|fetch)\( *["']"""
    rf"""{CUT}{_NAME}["'], *{VALUE}""",
    rf"""{_NAME}(?:: *&?\w+ *=| string =|["']?[\])]? *(?:\|\||\?\?)|["']? *[:=] *[\[(b]) *["']"""
    rf"""{CUT}([^"'\n]+)["']""",
    rf"""(?i:name|key){_QUOTE}? *[:=] *{_QUOTE}?{_NAME}{_QUOTE}?,?\s*{_QUOTE}?"""
    rf"(?:Parameter)?{CUT}(?i:value){_QUOTE}? *[:=]{CUT} *{VALUE}",
    rf"""variable "{CUT}{_NAME}" \{{[^}}]*?default *= *{VALUE}""",
    rf"{_NAME}{CUT}: *[|>]-?\r?\n{CUT} +([^\r\n]+)",
    rf"<{_NAME}{CUT}(?: [^<>\n]*)?>([^<\n]+)</",
    rf"<key>{CUT}{_NAME}</key>\s*<string>([^<\n]+)</",
)
# Groups: the name, then the items.
LIST = rf"""{_NAME}s["']? *[:=](?: *\[|\r?\n *- ){CUT}([^\]\n]*(?:\n *- [^\n]*)*)"""
ENVIRONMENT_VARIABLE = r"""\b([A-Z][A-Z0-9_]+)=["']?([A-Za-z0-9+/]{12,}=*)(?:[\s"']|$)"""
# Groups: the name, the separator, then the rest of the line.
CONFIGURATION_LINE = rf"{_LINE_START}(?:export )?{CUT}{_NAME}([ \t]*=[ \t]*|:[ \t]+|[ \t]+){CUT}([^\s\"'$][^\r\n]*)"
QUOTED_ASSIGNMENT = rf"""\s["']{_NAME}(=){CUT}([^\s"'][^\n"']*)["'](?:\s|$)"""

_NOUN = (
    r"(?i:\b(pass(?:word|phrase|code|wd)?|pwd?|pin|token|secret|(?:api ?)?key|cred(?:ential)?s"
    r"|log ?in|sign in|authenticate)\b)"
)
_SENTENCE_VALUE = r"""(?:"([^"\n]+)"|'([^'\n]+)'|`([^`\n]+)`|([^\s"'`]+))"""
_MIXED_VALUE = r"""["'`]?([^\s"'`]*(?:\d|\w[!@#%^&*]\w)[^\s"'`]*)"""
# Groups: the noun, the text before the value, then the value.
SENTENCES = (
    rf"{_NOUN}((?: (?:for|of|on|to)(?: [\w.@'-]+){{1,4}}?)?(?: is| are| was|'s|:)(?: now)?:?{_MARKUP}+){CUT}"
    + _SENTENCE_VALUE,
    rf"(?i:\b(?:use|using|with|try|enter|and|the|my) (password|passphrase))( (?:to )?){CUT}{_SENTENCE_VALUE}",
    rf"(?i:\b(?:set|reset|changed?|updated?) (?:[\w'-]+ ){{0,3}}){CUT}((?i:password|passphrase))( to ){CUT}"
    + _SENTENCE_VALUE,
    rf"(?i:\b(?:user(?:name)?|login) \S+ (?:and|with)){CUT} (pass|pwd?)( ){CUT}{_SENTENCE_VALUE}",
    rf"{_NOUN}{CUT}((?::?,? [A-Za-z'/@-]+){{0,6}}"
    rf"(?:[,:]|{_MARKUP}|\s*\n(?:```\n)?| [-=|] )+)" + _MIXED_VALUE,
)
TRAILING_NOUN = (
    rf"""["'`]?([^\s"'`]+)["'`]?{CUT}"""
    rf" (?:as|is|for) (?:the|my|our|your)(?: \w+){{0,2}} (?:password|passphrase|token|key|secret)\b{CUT}"
)
# Groups: the user, the separator, then the password.
CREDENTIAL_PAIR = (
    r"(?i:\b(?:auth|creds|credentials|login))(?: for(?: [\w.-]+){1,3}?)?(?::? are|:? is|:)?[ =][\"'`]?"
    r"([\w.+-]+@[\w.-]+|[\w-]+)`?(:| / )"
    rf"""{CUT}`?([^\s"'`/]+)(?:[\s"'`]|$)"""
)

_CONTINUATION = re.compile(
    rb"""(?:
        (?! [;&]+(?:amp;)?[A-Za-z_][\w.\[\]-]*(?:\ [A-Za-z]+)?= | [;&|)]+[a-z./][a-z./_-]*(?:[\s"';]|$)
          | &&|\|\| | [<>]+[/&$] | >+[\w.-]+\.[a-z]+\b | \)+[.,:;\]}] )
        [;&|<>()]+ [^\s"'`\\;&|<>()]+
    )*""",
    re.X,
)
_CALL = re.compile(rb"""[\w.:?!*&-]+(?:<[\w, \[\]|]+>|\((?:[\s"'`{\[]|$|[^\n)]{0,200}(?:\)(?!\w)|[,(\[{]\r?\n)))""")
_FIELD_START = re.compile(rb"""(?:^|[\n{,;/?&]|--|(?i:user\w*|login)[:=] ?\S+ )[ \t\\"'-]*$""")
_SHELL_SYNTAX = re.compile(r"\s(?:[-./~$\"'<>|&\\]|\S*[=/])|;\s|[;,\\{(]$")
_LIST_ITEM = re.compile(rb"""[^\s"',]+""")
_COMMENT = re.compile(rb"\s(?:#|//).*")
_STANDALONE_NAME = re.compile(r"(?i)password|passwd|pass|pw|token|secret|(?:x-[\w-]+|api[_-]?key|private-token)")
_KEY_VARIABLE = re.compile(r"(?:[A-Z0-9]+_)*(?:KEYS?|AUTH|HMAC)(?:_\d+)?")
_ALPHABETIC_WORDS = re.compile(r"[A-Za-z_-]+")
_MAX_PASSPHRASE_WORDS = 24
_MAX_INSPECTED_BYTES = 4000
_MAX_PORT = 65535


def extend_unquoted_value(data: bytes, end: int) -> int:
    """Move `end` past shell metacharacters inside a value, but not past a following command or URL parameter."""
    match = _CONTINUATION.match(data, end)
    return match.end() if match else end


def locate_assigned_value(match: Any) -> list[Span]:
    """Locate the value in a match of `ASSIGNMENTS`, unless it is code, a placeholder or a non-secret field."""
    name = match[1].decode()
    if not classify_name(name):
        return []
    data, separator, (start, end) = match.string, match[2].decode(), get_value_span(match)
    prefix = data[max(match.start(1) - 40, 0) : match.start(1)]
    is_quoted = data[start - 1 : start] in b"\"'"
    is_environment_variable = name.isupper() and separator == "="
    if not is_quoted:
        if is_placeholder(_decode(data[start:end])) or (_CALL.match(data, start) and not is_environment_variable):
            return []
        end = start + len(data[start : extend_unquoted_value(data, end)].rstrip(b",.:]}"))
    value = _decode(data[start:end])
    if separator in ("=", " ") and _KEY_VARIABLE.fullmatch(name) and is_opaque_value(value):
        return [(start, end)]
    is_shell_key = name == "key" and separator == "=" and not is_quoted and prefix[-1:] in b" \n"
    if not is_secret_literal("KEY" if is_shell_key else name, value):
        return []
    if name.lower() in ("pass", "pwd") and not is_environment_variable:
        is_field = _FIELD_START.search(prefix) and (name != "PASS" or is_quoted)
        if not (is_field or (name != "PASS" and is_secret_like(value))):
            return []
    if is_quoted:
        return [(start, end)]
    if is_environment_variable:
        is_secret = not value.startswith("=") and data[end : end + 2] not in (b'("', b"('", b"()")
    elif separator == ":":
        # Script names (`test:auth:e2e`) and image tags (`org/auth:v2`) have this form too.
        is_secret = prefix[-1:] not in (b":", b"/") and bool(_STANDALONE_NAME.fullmatch(name)) and is_secret_like(value)
    else:
        is_secret = _is_unquoted_secret(name, separator, value, prefix, data[end : end + 1])
    return [(start, end)] if is_secret else []


def _is_unquoted_secret(name: str, separator: str, value: str, prefix: bytes, suffix: bytes) -> bool:
    """Whether `value` is a secret rather than code or prose. `prefix` precedes `name`; `suffix` follows `value`."""
    is_option = name.startswith("-") or prefix.endswith(b"-")
    if is_code(value) and not (is_option and classify_name(name) is Sensitivity.PASSWORD):
        return False
    if separator.isspace() and not is_option and classify_name(name) is Sensitivity.AMBIGUOUS:
        return name.isupper() or "_" in name or contains_random_value(value)
    if is_option and name.lstrip("-") in ("secret", "secrets", "credentials"):
        return is_secret_like(value)
    if is_secret_like(value):
        return True
    is_variable = value.lower().endswith(re.split(r"[_.-]", name)[-1].lower()) or suffix in (b",", b")", b"}", b"]")
    if separator.isspace():
        return not contains_common_word(value) and (is_option or not name.isalpha() or not name.islower())
    if is_variable and not is_option:
        return False
    if separator in ("=", ":-"):
        return True
    has_digit = any(map(str.isdigit, value)) and any(map(str.isalpha, value)) and not is_identifier(value)
    return has_digit and classify_name(name) >= Sensitivity.TOKEN and not name.lower().endswith(("secret", "creds"))


def locate_literal_value(match: Any) -> list[Span]:
    start, end = get_value_span(match)
    value = _decode(match.string[start:end])
    is_expression = match.string[start - 1 : start] not in b"\"'>" and (is_code(value) or b"(" in match[0])
    return [(start, end)] if not is_expression and is_secret_literal(match[1].decode(), value) else []


def locate_line_value(match: Any, *, is_file_content: bool = False) -> list[Span]:
    """Locate a value that extends to the end of the line, unless `NAME=value word` may be a shell command."""
    name, separator = match[1].decode(), match[2].decode()
    sensitivity, start = classify_name(name), match.start(3)
    is_short_password_name = name in ("pass", "pw") and not separator.isspace()
    if not sensitivity:
        return []
    content = _COMMENT.sub(b"", match[3]).rstrip()
    value = _decode(content[:_MAX_INSPECTED_BYTES])
    if not is_secret_literal(name, value) or is_placeholder(value.split()[0]):
        return []
    if _SHELL_SYNTAX.search(value) or len(value.split()) > _MAX_PASSPHRASE_WORDS:
        return []
    if separator == "=" and name.isupper():
        is_secret = " " not in value or is_file_content or match.string.find(b"<<", 0, start) >= 0
    elif is_code(value) or _CALL.match(content) or is_identifier(value):
        is_secret = False
    elif separator.isspace():
        is_directive = sensitivity is Sensitivity.PASSWORD and name.islower() and value.isalnum()
        is_secret = (sensitivity >= Sensitivity.TOKEN and is_secret_like(value)) or (
            is_directive and not contains_common_word(value) and (len(separator) > 1 or name != "password")
        )
    elif " " in value:
        is_secret = sensitivity is Sensitivity.PASSWORD and not contains_common_word(value) and value[0].isalnum()
    elif sensitivity is Sensitivity.PASSWORD or is_short_password_name:
        is_secret = value.lower() != name.lower()
    else:
        is_word = sensitivity is Sensitivity.TOKEN and not (is_slug(value) or contains_common_word(value))
        is_secret = (name != "PASS" and is_secret_like(value)) or (is_word and value.islower() and value not in name)
    return [(start, start + len(content))] if is_secret else []


def locate_quoted_assignment(match: Any) -> list[Span]:
    return locate_line_value(match, is_file_content=True) if match[1].isupper() else []


def locate_sentence_value(match: Any) -> list[Span]:
    """Locate the value in prose such as "my password is X"."""
    noun, connector, (start, end) = match[1].decode().lower(), _decode(match[2]), get_value_span(match)
    data = match.string
    is_quoted = data[start - 1 : start] in b"\"'`" and data[end : end + 1] == data[start - 1 : start]
    if not is_quoted:
        end = start + len(data[start:end].rstrip(b",.:;?)*]}"))
    value = _decode(data[start:end])
    has_introduction = match.start(0) < match.start(1)
    is_password = noun in ("password", "passphrase", "passcode", "passwd", "pw") or has_introduction
    if not (is_password or (noun == "pin" and value.isdigit()) or is_secret_like(value)):
        return []
    if data[match.start(1) - 1 : match.start(1)] in (b"-", b".", b"/") or is_placeholder(value):
        return []
    if connector.endswith(" id ") or _CALL.match(data, start) or is_code(value) or re.search(r"=[^=]", value):
        return []
    is_copula = re.search(r"(?: is| are| was|'s)\b[^a-z]*(?:now\W*)?$", connector) is not None
    is_adjacent = is_copula or not connector.strip(" *`:\xa0=|-\n") or connector.rstrip(" *`").endswith((" to", ":"))
    if value.isdigit():
        is_secret = (is_password or noun == "pin") and is_adjacent and len(value) >= 4
    elif is_secret_like(value):
        is_login = re.fullmatch(r"(?:log ?|sign )in as \S+ with ", noun + connector) is not None
        is_specific = is_password or noun not in ("key", "pass", "pin", "login", "log in", "sign in", "authenticate")
        is_specific = is_specific or data[max(match.start(1) - 3, 0) : match.start(1)].lower() == b"my "
        is_commit = re.fullmatch(r"[0-9a-f]{7,12}|[0-9a-f]{40}", value) is not None
        is_secret = (
            (is_adjacent and (is_specific or is_copula))
            or is_login
            or (contains_random_value(value) and noun not in ("pass", "pin") and (is_adjacent or not is_commit))
        ) and not (noun == "pass" and match[1].isupper())
    else:
        is_last_word = data[end : end + 1] in b",.\r\n" or data.startswith((b" for ", b" to ", b" and "), end)
        is_introduced = is_copula or (has_introduction and not match[0].lower().startswith(b"the"))
        is_secret = is_password and is_introduced and (is_quoted or (is_last_word and not contains_common_word(value)))
    return [(start, end)] if is_secret else []


def locate_list_items(match: Any) -> list[Span]:
    if classify_name(f"{match[1].decode()}s") < Sensitivity.TOKEN:
        return []
    items = _LIST_ITEM.finditer(match.string, *match.span(2))
    return [item.span() for item in items if is_secret_like(_decode(item[0]))]


def locate_generated_variable(match: Any) -> list[Span]:
    """Locate a random mixed-case value of any environment variable. Hashes use one case, so they do not match."""
    value = match[2].decode()
    is_generated = value not in (value.lower(), value.upper()) and value[0] != "/" and contains_random_value(value)
    return [match.span(2)] if is_generated and not is_metadata_name(match[1].decode()) else []


def locate_leading_value(match: Any) -> list[Span]:
    """Locate the value in prose such as "use X as the password"."""
    value, phrase = _decode(match[1]), match.string[match.end(1) : match.end(0)]
    is_password = phrase.endswith((b"password", b"passphrase")) and is_opaque_value(value)
    is_secret = is_secret_like(value) or (is_password and (b" as " in phrase or not value.isalpha()))
    return [match.span(1)] if is_secret else []


def locate_paired_password(match: Any) -> list[Span]:
    """Locate the password in "login: user / X" or "auth user:X", unless it is a port or one of a list of words."""
    content = match[3].rstrip(b",.;:)*")
    value = _decode(content)
    is_port = match[2] == b":" and value.isdecimal() and len(value) <= 5 and int(value) <= _MAX_PORT
    is_word = _ALPHABETIC_WORDS.fullmatch(value) and not (b"cred" in match[0].lower() or b"@" in match[1])
    is_secret = is_secret_like(value) or (is_opaque_value(value) and not (is_port or is_word))
    return [(match.start(3), match.start(3) + len(content))] if is_secret else []


def _decode(data: bytes) -> str:
    return data.decode(errors="replace")
