"""Classifies the name of a variable, option, field or header by how strongly it indicates a secret value."""

import re
from enum import IntEnum
from functools import lru_cache


class Sensitivity(IntEnum):
    NONE = 0
    AMBIGUOUS = 1
    """The value is a secret only if it looks like one: `key`, `auth`, `TOKEN_FOR_CI`."""
    TOKEN = 2
    PASSWORD = 3


NAME_KEYWORDS = (
    r"pass(?:w(?:or)?d|phrase|code)?s?|pwd?|psk|pin|secrets?|tokens?|cred(?:ential)?s?|pat|auth(?:orization)?|cookie"
    r"|keys?|salt|pepper|seed|mnemonic|hmac|jwt|bearer|dsn|sid|sessionid|otp|licen[sc]e"
)
"""A prefilter in RE2 syntax. Every name that `classify_name` accepts has a word that ends in one of these."""

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_QUALIFIERS = re.compile(
    r"(?:_(?:\d+|v|b|base|prod|production|dev|development|staging|stage|test|qa|live|local|old|new|current|previous"
    r"|primary|secondary|admin|root|ro|rw|value|string|data|hex|plain|plaintext|raw|confirm|confirmation))+$"
)
_METADATA = re.compile(
    r"^(?:no|ask|has|is|use|with|show|skip|require|prompt|print|max|min|num|total|enable|allow)_"
    r"|_(?:ids?|names?|paths?|files?|dir|hash|sha|address|version|ur[il]|endpoint|host|port|user|username|email|type|ttl"
    r"|len|length|size|count|limit|usage|at|in|timeout|expiry|stdin|env|var|ref|arn|prefix|header|field|mode|method"
    r"|policy|provider|format|pattern|regex|label|fingerprint|digest|branch|commit|image|tag|[cm]?[jt]sx?|py|go|rs|rb"
    r"|java|md|json|ya?ml|toml|txt|sh)(?:_\d+)?$"
    r"|(?:^|_)(?:page|next|continuation|cancellation|input|output)_?tokens?$"
    r"|(?:^|_)(?:public|pub|publishable|cache|foreign|sort|partition|project|issue|object|idempotency|host)_?keys?$"
    r"|(?:^|_)(?:first|second|single|multi|render|tests?|all|proxy|fastcgi|uwsgi|must|should)_pass$"
)
_PASSWORD = re.compile(
    r"(?:pass(?:w(?:or)?d|phrase|code)s?|_(?:pass|pwd?|psk)|(?:db|pg|ssh|sql|user|admin|root|store|key|smtp|bind|require)"
    r"(?:pass|pwd?)|masterauth|rediscli_auth)$"
)
_TOKEN = re.compile(
    r"(?:secrets?|token|credentials?|(?:^|_)(?:creds|salt|pepper|psk|mnemonic)|_pat|(?:api|access|auth)_?tokens"
    r"|(?:api|access|secret|private|account|signing|encryption|master|license|auth|app|role|subscription|hmac"
    r"|jwt|admin|client|service)_?keys?|(?:basic|neo_4_j)_auth|pypi_token_\w+|seed_phrase)$"
)
_AMBIGUOUS = re.compile(rf"(?:^|_)(?:{NAME_KEYWORDS})(?:_|$)|(?:password|secret|token|apikey)_")


def is_metadata_name(name: str) -> bool:
    """Whether `name` denotes a public value, such as an id, a hash or a path."""
    return _METADATA.search(f"_{_get_stem(name)}") is not None


def split_name(name: str) -> list[str]:
    """Return the lowercase words of the last 100 characters of `name`."""
    return [word.lower() for word in _WORD.findall(name[-100:])]


def _get_stem(name: str) -> str:
    """Convert `name` to snake case, without trailing qualifiers such as `_prod` or `_2`."""
    return _QUALIFIERS.sub("", "_".join(split_name(name)))


@lru_cache(maxsize=8192)
def classify_name(name: str) -> Sensitivity:
    stem = _get_stem(name)
    if _METADATA.search(stem):
        return Sensitivity.NONE
    if _PASSWORD.search(stem):
        return Sensitivity.PASSWORD
    if _TOKEN.search(stem):
        return Sensitivity.TOKEN
    return Sensitivity.AMBIGUOUS if _AMBIGUOUS.search(stem) else Sensitivity.NONE
