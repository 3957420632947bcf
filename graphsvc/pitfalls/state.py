"""The key-value state that pitfall mining keeps between sessions."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Any, Protocol

from msgspec import Raw, msgpack

encode_value = msgpack.Encoder().encode


class BlobStore(Protocol):
    def read_blobs(self, keys: Collection[str]) -> Mapping[str, Raw]:
        """Return the encoded values of those `keys` that have one."""

    def write_blobs(self, blobs: Mapping[str, Raw | None]) -> None:
        """Set each key of `blobs`, or delete it if its value is None."""

    def index_roots(self, terms_by_root: Mapping[str, Collection[int]]) -> None:
        """Replace the terms by which `find_roots` finds each root session."""

    def find_roots(self, terms: Collection[int]) -> Collection[str]:
        """Return the ids of the root sessions that have any of `terms`."""


class MiningState:
    """Typed, buffered access to `store` for one batch of work. `save` must end the batch."""

    def __init__(self, store: BlobStore) -> None:
        self.store = store
        self._blobs: dict[str, Raw | None] = {}
        self._changed_keys: set[str] = set()

    def prefetch(self, keys: Iterable[str]) -> None:
        """Read `keys` in one request. Otherwise `get` makes a request for each."""
        if missing_keys := set(keys).difference(self._blobs):
            self._blobs |= dict.fromkeys(missing_keys)
            self._blobs |= self.store.read_blobs(missing_keys)

    def get[Value](self, key: str, value_type: type[Value]) -> Value | None:
        self.prefetch((key,))
        blob = self._blobs[key]
        return None if blob is None else decode_value(blob, value_type)

    def get_many[Value](self, prefix: str, names: Collection[str], value_type: type[Value]) -> dict[str, Value]:
        """Return, by name, the values that exist under `prefix` and each of `names`."""
        self.prefetch(prefix + name for name in names)
        return {name: value for name in names if (value := self.get(prefix + name, value_type)) is not None}

    def put(self, key: str, value: object) -> None:
        """None deletes `key`."""
        blob = None if value is None else Raw(encode_value(value))
        if key not in self._blobs or self._blobs[key] != blob:
            self._blobs[key] = blob
            self._changed_keys.add(key)

    def update_roots[Value](
        self, prefix: str, changes: Mapping[str, Mapping[str, Value | None]], value_type: type[Value]
    ) -> tuple[dict[str, dict[str, Value]], dict[str, dict[str, Value]]]:
        """Apply `changes`, by root id and session id, to the values under `prefix`. An empty value deletes a session.

        Return the old and the new values of each root that had or has any."""
        old = self.get_many(prefix, changes, dict[str, value_type])  # type: ignore[valid-type]
        new = {}
        for root_id, root_changes in changes.items():
            sessions = {key: value for key, value in {**old.get(root_id, {}), **root_changes}.items() if value}
            if sessions or root_id in old:
                new[root_id] = sessions
                self.put(prefix + root_id, sessions or None)
        return old, new

    def save(self) -> None:
        self.store.write_blobs({key: self._blobs[key] for key in self._changed_keys})
        self._blobs, self._changed_keys = {}, set()


def decode_value[Value](blob: Raw | bytes, value_type: type[Value]) -> Value:
    value: Value = _get_decoder(value_type).decode(blob)
    return value


_get_decoder: Any = cache(msgpack.Decoder)
