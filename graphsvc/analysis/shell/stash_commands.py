"""Pairs the actions that stash uncommitted changes (`git stash`) with those that restore or drop them."""

from collections.abc import Sequence

from msgspec import Struct

from graphsvc.analysis.lookup_tables import get_table_entry


class StashCommands(Struct, frozen=True):
    """The stash actions of one version control system."""

    save_action: str
    restore_actions: Sequence[str]
    drop_action: str


_STASHES = [StashCommands(*row) for row in get_table_entry("shell", "stash_commands")]
STASH_BY_CONSUMING_ACTION = {
    action: stash for stash in _STASHES for action in (*stash.restore_actions, stash.drop_action)
}


def is_unpaired_stash_action(action: str, earlier_actions: Sequence[str]) -> bool:
    """Return whether `action` restores or drops a stash that none of `earlier_actions` saved."""
    stash = STASH_BY_CONSUMING_ACTION.get(action)
    return stash is not None and stash.save_action not in earlier_actions


def find_stashed_range(actions: Sequence[str]) -> range | None:
    """Return the indexes of the `actions` between the first save of a stash and its restore, or None."""
    for index, action in enumerate(actions):
        stash = STASH_BY_CONSUMING_ACTION.get(action)
        if stash and action in stash.restore_actions and stash.save_action in actions[:index]:
            return range(actions.index(stash.save_action) + 1, index)
    return None
