"""Lists the candidates for the working directory of a log that states only a hash or a slug of it."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

MAX_DIRECTORY_DEPTH = 24

_SEPARATOR = re.compile(r"[/\\]")


def iter_ancestor_directories(paths: Iterable[str]) -> Iterator[str]:
    """Yield each of the POSIX or Windows `paths` and its first `MAX_DIRECTORY_DEPTH` ancestors, longest first."""
    for path in dict.fromkeys(paths):
        ends = [separator.start() for separator in islice(_SEPARATOR.finditer(f"{path}/", 1), MAX_DIRECTORY_DEPTH)]
        yield from (path[:end] for end in reversed(ends))
