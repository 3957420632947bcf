"""The callback through which long operations report their progress."""

from collections.abc import Callable

type ProgressCallback = Callable[[str, int, int], None]
"""Takes a stage's label, the amount done, and the total, which is 0 if it is unknown."""


def ignore_progress(stage: str, done: int, total: int) -> None:
    pass
