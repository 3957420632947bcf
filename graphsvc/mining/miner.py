"""The base class through which a feature takes part in consolidation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from graphsvc.domain.session_episodes import SessionEpisodes
from graphsvc.domain.statements import Statement
from graphsvc.mining.context import MiningContext
from graphsvc.mining.keyed_store import Table


@dataclass(frozen=True)
class SessionChange[Summary]:
    """A session that is new, or whose turns, root session or project changed."""

    session: SessionEpisodes
    old: Summary | None
    new: Summary | None


class Miner[Summary]:
    """Reduces sessions and statements to one feature's nodes. Every method is optional, and none keeps state on `self`.

    What a call changes in `context.store` commits together with the record that the call is done, so it takes effect
    exactly once. Rows can be written earlier, and again after a failure.

    Nothing is ever removed from under a miner. `rebuild`, `forget` and a new version instead empty the store, present
    every session and statement as new, and finally delete the nodes whose rows were not written again.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Incrementing it derives every tenant again."""
    summaries: Table[Summary] | None = None
    """The table in which consolidation stores the result of `summarize`, by session id."""
    statement_types: ClassVar[tuple[type[Statement], ...]] = ()
    keys_per_batch: ClassVar[int] = 200

    @property
    def has_global_step(self) -> bool:
        return type(self).run_global_step is not Miner.run_global_step

    def summarize(self, session: SessionEpisodes) -> Summary | None:
        """Return what the feature needs from `session`, or None for nothing. It must be pure, and small if stored.

        It runs while the previous batch commits, so `apply_sessions` should be left as little work as possible."""
        return None

    def apply_sessions(self, changes: Sequence[SessionChange[Summary]], context: MiningContext) -> None:
        """Update counts by the difference between the old and new summaries, and mark the affected keys dirty."""

    def apply_statements(self, statements: Sequence[Statement], context: MiningContext) -> None:
        """Mark the keys dirty that new or replaced `statements` of `statement_types` affect."""

    def apply_project_names(self, context: MiningContext) -> None:
        """Mark the keys dirty that depend on `context.project_index`. A project's name or aliases have changed."""

    def run_global_step(self, context: MiningContext) -> None:
        """Recompute what depends on the whole history. It runs before `update_keys`, when the history has grown."""

    def update_keys(self, keys: Sequence[str], context: MiningContext) -> None:
        """Recompute the nodes of the dirty `keys`. It must be idempotent, and can mark more keys dirty."""

    def clear_state(self, context: MiningContext) -> None:
        """Delete whatever the miner keeps outside `context.store` and its rows. The store is being emptied."""
