"""Compares and classifies directory paths without reading the file system."""

import re
from functools import lru_cache

from graphsvc.domain.paths import HOME_DIRECTORY, convert_to_posix

_DRIVE = re.compile(r"^/(?:mnt/|cygdrive/)?([A-Za-z]):?(?=/|$)")
# Path keys of macOS and Windows are case-folded.
_HOME = re.compile(HOME_DIRECTORY.pattern, HOME_DIRECTORY.flags | re.IGNORECASE)
_CONTAINER_NAME = re.compile(
    r"code|src|source|dev|developer|development|projects?|repos|repositories|git|github|work|workspaces?"
    r"|documents|desktop|downloads|tmp|srv|opt|mnt|home|users|[a-z]:"
)
_EPHEMERAL = re.compile(
    r"/(?:workspaces?/)?[^/]+"  # a container's mount point
    r"|(?:/var)?/(?:tmp|folders)/(?:.*/)?[^/]*\d[^/]*/[^/]+"  # a numbered temporary directory
    r"|/tmp/(?:tmp[^/]*/)?[^/]+"
    r"|/home/runner/work/.+"
)


@lru_cache(maxsize=16384)
def get_path_key(path: str) -> str:
    """Return one key for the Windows, WSL, Git Bash and Cygwin spellings of `path`. Windows and macOS ignore case."""
    key, drive_count = _DRIVE.subn(r"/\1:", convert_to_posix(path))
    key = re.sub(r"^/private(?=/(?:tmp|var)/)", "", key)
    return key.casefold() if drive_count or key.casefold().startswith("/users/") else key


def get_home(path_key: str) -> str:
    """Return the home directory that contains `path_key`, or an empty string."""
    match = _HOME.match(path_key)
    return match[0] if match else ""


@lru_cache(maxsize=16384)
def is_container_directory(path_key: str) -> bool:
    """Whether this is a home directory or one such as `~/code`, whose subdirectories are unrelated projects."""
    segments = path_key.removeprefix(get_home(path_key)).split("/")[1:]
    return all(_CONTAINER_NAME.fullmatch(segment.casefold()) for segment in segments)


def is_ephemeral(path_key: str) -> bool:
    """Whether a sandbox or CI job chose the parent directory, which then does not identify the repository."""
    return bool(_EPHEMERAL.fullmatch(path_key))


def have_same_owner(first_key: str, second_key: str) -> bool:
    """Whether two paths can belong to one account on one operating system."""
    first_home, second_home = get_home(first_key), get_home(second_key)
    if first_home and second_home:
        return first_home == second_home
    return bool(_DRIVE.match(first_key)) == bool(_DRIVE.match(second_key))
