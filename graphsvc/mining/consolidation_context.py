"""Adds the control of transactions to `MiningContext`. Consolidation has it, and miners do not."""

from graphsvc.mining.context import DEFERRED_KEYS, MiningContext

MAX_UNCOMMITTED_BUCKETS = 500


class ConsolidationContext(MiningContext):
    def has_deferred_keys(self) -> bool:
        return bool(self.store.get(DEFERRED_KEYS, ""))

    def resume_deferred_keys(self) -> None:
        """Mark the deferred keys dirty."""
        for miner_name, keys in (self.store.get(DEFERRED_KEYS, "") or {}).items():
            self.mark_dirty(miner_name, keys)
        self.store.put(DEFERRED_KEYS, "", None)
        self.finish_batch()

    def flush(self) -> None:
        """Write the buffered rows now, so that queries see them. Deletions and `store` still wait for the commit."""
        self._send_writes()
        self.wait_for_writes()

    def finish_batch(self) -> None:
        """Commit, unless only a little of `store` changed, which can wait."""
        if self._writer.has_buffered_writes or self.store.changed_bucket_count > MAX_UNCOMMITTED_BUCKETS:
            self.commit()
        else:
            self._store_marks()
            self._writer.start_commit()
            self.wait_for_writes()

    def commit(self) -> None:
        self.start_commit()
        self.wait_for_writes()

    def start_commit(self) -> None:
        """Commit on another thread. Until `wait_for_writes`, the caller must not read what the commit writes."""
        self._buffer_marks()
        if rows := self.store.take_changes():
            self.write_on_commit("mining/write_buckets", rows=rows)
        self._writer.start_commit()

    def wait_for_writes(self) -> None:
        self._writer.wait()

    def delete_stale_nodes(self) -> None:
        """Finish a rebuild."""
        self._writer.delete_stale_nodes()
