"""Parses the paths that logs record. They can come from another machine or platform, so no file is accessed."""

import re
from collections.abc import Iterator

MAX_ACCOUNT_NAME_LENGTH = 64

HOME_DIRECTORY = re.compile(
    r"""^(?:
        /?[A-Za-z]:[\\/](?i:users)[\\/](?P<windows_account>[^\\/]+)
      | (?:(?:/[a-z])?/Users|(?:/var)?/home)/(?P<posix_account>[^/]+)  # Git Bash, macOS, Linux
      | (?:/root|~|\$HOME|\$\{HOME\})(?=/|$)
    )""",
    re.VERBOSE,
)
"""Matches the home directory at the start of a path. It is case-sensitive, so the URL path `/users/7` is no match."""

_PLATFORM = re.compile(
    r"(?P<windows>/[A-Za-z](?::|/Users/))|(?P<macos>/(?:Users|Volumes|private)/)|(?P<linux>/(?!tmp(?:/|$))\w)"
)
_UNC_PREFIX = re.compile(r"^[\\/]{2}(?:\?[\\/](?:UNC[\\/])?)?(?:wsl(?:\$|\.localhost)[\\/][^\\/]+)?", re.I)


def convert_to_posix(path: str) -> str:
    """Use forward slashes, and give a Windows path a leading one so that it joins as an absolute path."""
    if path.startswith(("\\\\", "//")):
        path = _UNC_PREFIX.sub("/", path).replace("\\", "/").lstrip("/")
        path = path if path[1:2] == ":" else f"/{path}"
    if re.match(r"[A-Za-z]:[\\/]", path):
        path = f"/{path[0].upper()}{path[1:]}".replace("\\", "/")
    return path.rstrip("/")


def get_account_name(path: str) -> str | None:
    """Return the user whose home directory contains `path`. `/root` gives None, since containers share that account."""
    match = HOME_DIRECTORY.match(convert_to_posix(path))
    name = match and (match["windows_account"] or match["posix_account"])
    return name if name and len(name) <= MAX_ACCOUNT_NAME_LENGTH else None


def infer_platform(path: str) -> str:
    """Return the operating system that the absolute `path` suggests, or an empty string if it suggests none."""
    match = _PLATFORM.match(convert_to_posix(path))
    return (match and match.lastgroup) or ""


def iterate_path_prefixes(path: str) -> Iterator[str]:
    """For `a/b/c`, yield `a/b/c`, `a/b` and `a`."""
    while path:
        yield path
        path = path.rpartition("/")[0]
