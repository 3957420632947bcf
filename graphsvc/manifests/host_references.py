"""Finds the host names in the value of a service's setting, such as an environment variable."""

import re
from collections.abc import Iterator

_HOST = re.compile(r"(?P<lead>://|@)?(?<![\w.-])(?P<host>[a-z0-9][a-z0-9._-]*+)(?![\w@])(?P<port>:\d+\b)?(?!:\S*@)")
_HOST_SETTING_NAME = re.compile(
    r"(host|hostname|addr|address|server|service|endpoint|broker|url|uri)(e?s)?(_name)?$", re.I
)


def find_hosts(setting: str, value: str) -> Iterator[str]:
    """Yield the hosts in `value`. A bare name counts only if `setting` is named like a host, unlike `POSTGRES_USER`."""
    is_bare_host = _HOST_SETTING_NAME.search(setting) and "/" not in value
    for match in _HOST.finditer(value):
        if match["lead"] or match["port"] or ".svc" in match["host"] or is_bare_host:
            yield match["host"]
