"""Finds the name that marks a tool argument as a secret, when that name is not the argument's own key."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from graphsvc.safety.names import Sensitivity, classify_name, split_name

GENERIC_KEYS = frozenset(("value", "text", "plaintext", "data", "payload", "body", "input"))
"""Keys that say nothing about their value. A sibling, the parent or the tool may name it."""

_DESCRIPTOR_KEYS = ("name", "key", "element", "selector", "label", "field", "placeholder", "locator", "variable")
_MAX_DESCRIPTOR_LENGTH = 200
_PASSWORD_FIELD = re.compile(r"(?i)pass(?:word|phrase|code|wd)")
_FIELD_SUFFIX = re.compile(r"(?i)[\W_]*(?:input|field|textbox|text box|box)?\W*$")
_WRITE_VERBS = frozenset(("set", "put", "add", "create", "update", "write", "store", "save", "rotate"))
_SECRET_NOUNS = frozenset(("secret", "secrets", "password", "credential", "credentials"))


@lru_cache(maxsize=1024)
def get_stored_value_name(tool: str) -> str:
    """Return the name of the value that `tool` stores if it is a secret, as for `create_secret`, or else ""."""
    words = split_name(tool.rpartition("__")[2])
    return "secret" if _WRITE_VERBS.intersection(words) and _SECRET_NOUNS.intersection(words) else ""


def find_generic_value_name(arguments: Mapping[str, Any], parent_name: str) -> str:
    """Return the most sensitive name for the values of `GENERIC_KEYS` in `arguments`, which `parent_name` holds."""
    names = [parent_name if classify_name(parent_name) >= Sensitivity.TOKEN else ""]
    for key in _DESCRIPTOR_KEYS:
        if isinstance(descriptor := arguments.get(key), str):
            descriptor = descriptor[-_MAX_DESCRIPTOR_LENGTH:]
            is_password_field = key not in ("name", "key") and _PASSWORD_FIELD.search(descriptor)
            names.append("password" if is_password_field else _FIELD_SUFFIX.sub("", descriptor))
    return max(names, key=classify_name)
