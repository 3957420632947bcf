"""Normalizes git remote URLs, so that all spellings of one repository compare equal."""

import re
from functools import lru_cache

from graphsvc.domain.sessions import MAX_NAME_LENGTH

_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:.*@)?(?P<host>[\w.-]+)(?::\d*)?/(?P<path>[^?#\s]+)(?:[?#].*)?", re.I)
# A host of one letter is a Windows drive.
_SCP = re.compile(r"(?:[^/]*@)?(?P<host>[\w.-]{2,}):(?!//)(?P<path>[^?#@\s]+)")

_HOST_REWRITES = (
    (re.compile(r"^(?:ssh|altssh|www)\.(?=.+\.)"), ""),
    # A top-level domain has no hyphen or underscore, so what follows one is the suffix of an SSH alias.
    (re.compile(r"(\.[a-z]{2,})(?<!\.xn)[-_][\w-]*$"), r"\1"),
    (re.compile(r"^(?:[\w-]+[._-])?(github\.com|gitlab\.com|bitbucket\.org)(?:\.[\w-]{3,})?$"), r"\1"),
    (re.compile(r"^(?:[\w-]+[_-])?(github|gitlab)(?:[_-][\w-]+|\.(?:work|personal|home))$"), r"\1.com"),
)
_REMOTE_REWRITES = (
    # Azure DevOps: SSH, visualstudio.com, a repository named after its project, and HTTPS.
    (re.compile(r"^(?:dev\.azure\.com|vs-ssh\.visualstudio\.com|[\w-]+)/v3(?=(?:/[^/]+){3}$)"), "dev.azure.com"),
    (re.compile(r"^([\w-]+)\.visualstudio\.com(?:/defaultcollection)?/"), r"dev.azure.com/\1/"),
    (re.compile(r"^(dev\.azure\.com/[^/]+)/_git/([^/]+)$"), r"\1/\2/\2"),
    (re.compile(r"/_(?:git|ssh)/(?:_optimized/|_full/)?"), "/"),
    # Bitbucket Data Center serves HTTPS, but not SSH, under /scm.
    (re.compile(r"^([^/]+)(?:/bitbucket)?/scm(?=(?:/[^/]+){2}$)"), r"\1"),
)


def normalize_remote(url: str) -> str | None:
    """Return `url` as lower-case `host/owner/name`, without credentials or port. Return None for a local path."""
    match = _URL.fullmatch(url.strip()) or _SCP.fullmatch(url.strip())
    if match is None:
        return None
    remote = canonicalize_remote(f"{match['host']}/{match['path']}")
    return remote if remote and len(remote) <= MAX_NAME_LENGTH else None


@lru_cache(maxsize=4096)
def canonicalize_remote(remote: str) -> str | None:
    """Return the form of `host/path` that its SSH and HTTPS URLs share, or None if `path` names no repository."""
    host, _, path = remote.lower().replace("%20", " ").partition("/")
    path = "/".join(segment for segment in path.rstrip("/").removesuffix(".git").split("/") if segment.strip("."))
    if not path:
        return None
    for pattern, replacement in _HOST_REWRITES:
        host = pattern.sub(replacement, host)
    remote = f"{host}/{path}".replace(" ", "%20")
    for pattern, replacement in _REMOTE_REWRITES:
        remote = pattern.sub(replacement, remote)
    return remote


def get_repository_name(remote: str) -> str:
    return remote.rpartition("/")[2]
