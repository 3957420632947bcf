"""Distinguishes a secret value from the code, references, placeholders and prose that occur in the same positions."""

import re
from functools import lru_cache

from graphsvc.safety.names import Sensitivity, classify_name
from graphsvc.safety.randomness import contains_random_value

_MIN_SECRET_LENGTH = 6
_MAX_INSPECTED_LENGTH = 200

_PLACEHOLDER = re.compile(
    r"""
    \$[A-Z_][A-Z0-9_]*\b.* | \$[a-z_]+ | \$[a-z]+(?:[A-Z][a-z]+)+ | \$\w+[.:]\w.* | \$[\d@*]?
    | .*(?:\$[({]|[{#]\{|`).* | \\\$.*
    | %\w+% | %[-+\#]?[a-z]\W* | [<\[{].*[>\]}],? | .*(?:\.\.\.|…) | [A-Z]+(?:_[A-Z]+)+
    | --?[a-z][a-z-]* | (?:~|\.\.?)/.* | /(?:[a-z]+|Users)(?:/[\w./@-]*)? | [A-Z]:[\\/].*
    | [\W_]* | [~^<>=]*\d+\.\d+\.[\dx]+ | (?:op|vault|env|file|arn):.*
    | (?i: x+ | true|false|null|none|nil|undefined|yes|no|on|off|write|read|required|optional|include|inherit|omit
         |same-origin|str|string|bool|boolean|int|number|any|bearer|basic|token|password|secret|flag|option|latest
         |value|key|set|unset|empty|missing )
    """,
    re.X | re.S,
)
_CODE = re.compile(r"[{\[=?+].*|[*&!]?[A-Za-z_]+\d{0,2}(?:\[.*|(?:(?:[?!]?\.|::|->)[A-Za-z_]+\d{0,2})+!?(?:\[.*)?)")
_IDENTIFIER = re.compile(r"[*&!]?(?:[A-Za-z]*(?:_[A-Za-z]+)+|[A-Za-z][a-z]+(?:[A-Z][a-z]+)+|u?(?:int|float|i)?\d\d)")
_STRUCTURED = re.compile(
    r"""
    [A-Z][A-Z0-9]+-\d+ | v?\d+(?:\.\d+)+.* | \d+[A-Za-z]{1,5} | \d{4}-\d\d-\d\d.* | \w+://.* | [\w.+-]+@[\w-]+\.[a-z.]+
    | [\w./@-]+\.[a-z]{2,4}(?::\d+)* | (?:id|type|src|source|name)=.*
    | (?i:(?:sha|md|aes|rsa|hs|rs|es|ed|x|base|utf|oauth|pbkdf|argon|u?int|float)-?\d+[a-z]{0,2}(?:[:-].*)?)
    """,
    re.X,
)
_SLUG = re.compile(r"(?:[A-Za-z][a-z]*|[A-Z]+|\d+|[a-z]+\d+[a-z]?)(?:[-_./:]+(?:[A-Za-z]+|\d+|[a-z]+\d+[a-z]?))+")
_MIXED_CHARACTERS = re.compile(r"(?=.*[A-Za-z])(?:.*\d|.*\w[!@#%^&*]+\w)")
_COMMON_WORD = re.compile(
    r"""(?ix) an?|the|is|are|was|be|been|not|no|to|of|in|on|at|as|by|for|from|with|via|and|or|if|else|it|its|this|that
    |you|your|must|should|can|will|has|have|when|which|but|so|do|does|now|still|also|too|only|here|there|below|above
    |new|await|same|wrong|right|(?:in)?correct|(?:in)?valid|blank|weak|strong|short|long|fine|ok|good|bad|sent|shown
    |hidden|visible|present|unknown|error|mismatch|field|reset|auth|login|prompt|manager|hash|input|argument|instead|again|support
    |\w{2,}(?:ed|ing|ly|tion|able)"""
)
_OPAQUE_WORD = re.compile(r"[^\s/.:]{5,}")
_NATURAL_TEXT = re.compile(r"[A-Za-z_ .,:/'-]*")


def is_placeholder(value: str) -> bool:
    return _PLACEHOLDER.fullmatch(value) is not None


def is_code(value: str) -> bool:
    return _CODE.fullmatch(value) is not None and not contains_random_value(value)


def is_identifier(value: str) -> bool:
    return _IDENTIFIER.fullmatch(value) is not None


def is_slug(value: str) -> bool:
    """Whether `value` is words joined by punctuation, like the name of a resource, script or image."""
    return _SLUG.fullmatch(value[:_MAX_INSPECTED_LENGTH]) is not None and not contains_random_value(value)


def contains_common_word(text: str) -> bool:
    return any(_COMMON_WORD.fullmatch(word.strip(".,:;!?")) for word in text.split())


def is_secret_like(value: str) -> bool:
    """Whether `value` is random, or mixes letters with digits or symbols and is no version, path or identifier."""
    return _is_secret_like_prefix(value[:_MAX_INSPECTED_LENGTH])


@lru_cache(maxsize=8192)
def _is_secret_like_prefix(value: str) -> bool:
    if len(value) < _MIN_SECRET_LENGTH or " " in value or is_placeholder(value) or _STRUCTURED.fullmatch(value):
        return False
    return contains_random_value(value) or bool(
        _MIXED_CHARACTERS.match(value) and not (is_slug(value) or is_code(value))
    )


def is_opaque_value(value: str) -> bool:
    """Whether `value` is one word that is no placeholder, path, version, identifier or common word."""
    value = value[:_MAX_INSPECTED_LENGTH]
    return _OPAQUE_WORD.fullmatch(value) is not None and not (
        is_placeholder(value) or _STRUCTURED.fullmatch(value) or is_identifier(value) or contains_common_word(value)
    )


def is_secret_literal(name: str, value: str) -> bool:
    """Whether `value` is a secret under `name`, given that it is data (quoted, or an argument) rather than code."""
    sensitivity = classify_name(name)
    if sensitivity is Sensitivity.NONE or is_placeholder(value):
        return False
    if sensitivity is Sensitivity.PASSWORD:
        return True
    if sensitivity is Sensitivity.TOKEN:
        is_sentence = " " in value and _NATURAL_TEXT.fullmatch(value) and contains_common_word(value)
        return name.isupper() or not (is_sentence or (value.isdigit() and len(value) < 4))
    if name.lower() in ("pass", "pw", "pwd") or name.lower().endswith("pin"):
        return len(value) >= 4 and (value.isdigit() or is_secret_like(value) or not name.lower().endswith("pin"))
    if name.lower() in ("key", "keys") and not name.isupper():
        return is_secret_like(value) and contains_random_value(value) and not re.search("[.:/]", value)
    return is_secret_like(value)
