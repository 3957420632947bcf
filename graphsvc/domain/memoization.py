"""Caches the result of a pure function for as long as its first argument is alive."""

from collections.abc import Callable
from functools import wraps
from weakref import WeakKeyDictionary


def memoize_weakly[Key, *Arguments, Result](
    function: Callable[[Key, *Arguments], Result],
) -> Callable[[Key, *Arguments], Result]:
    """Cache the latest result of `function` for each value of its first argument, which is referenced weakly.

    The result must not reference that argument, or the entry is never collected.
    """
    entries: WeakKeyDictionary[Key, tuple[tuple[*Arguments], Result]] = WeakKeyDictionary()

    @wraps(function)
    def call_memoized(key: Key, /, *arguments: *Arguments) -> Result:
        entry = entries.get(key)
        if entry is None or entry[0] != arguments:
            entry = entries[key] = arguments, function(key, *arguments)
        return entry[1]

    return call_memoized
