"""Evidence by key, in time order and in pages, with exact counts.

A timeline has at most one entry for each scope and root session. Changing an entry, reading the counts and reading the
latest entries take the same time however many entries there are, apart from a directory with one item for each page.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from math import inf

from msgspec import Struct

from graphsvc.pitfalls.models import Scope
from graphsvc.pitfalls.state import MiningState, decode_value, encode_value

MAX_PAGE_ENTRIES = 128
MAX_INLINE_ENTRIES = 8
SAMPLE_SIZE = 100
MIN_SCOPE_SAMPLE_SIZE = 4
MAX_SAMPLED_SCOPES = 100

ANY_SCOPE = Scope()
"""The scope of every entry in a timeline that does not distinguish scopes."""


class Entry(Struct, frozen=True, array_like=True, gc=False):
    time: float
    root_id: str
    data: bytes = b""
    earliest_time: float | None = None
    """When the first event of the entry occurred, if the timeline records that."""


class Posting(Struct, frozen=True, array_like=True):
    """What one root session adds to the timeline `key`."""

    key: str
    scope: Scope
    entry: Entry
    counts: dict[str, int] = {}


class _Page(Struct, array_like=True):
    number: int
    first_entry: tuple[float, str] = (0, "")
    size: int = 0
    earliest_time: float | None = None
    inline_entries: list[Entry] | None = []
    """None if the entries are stored under a key of their own."""


class _Partition(Struct, array_like=True):
    pages: list[_Page] = []
    counts: dict[str, int] = {}


class _Header(Struct, array_like=True):
    partitions: dict[Scope, _Partition] = {}
    last_page_number: int = 0


def _get_sort_key(entry: Entry) -> tuple[float, str]:
    return entry.time, entry.root_id


class Timeline:
    def __init__(self, state: MiningState, key: str) -> None:
        self._state, self._key = state, key
        self._header = state.get(key, _Header) or _Header()
        self._loaded_pages: dict[int, list[Entry]] = {}

    @property
    def scopes(self) -> list[Scope]:
        return sorted(self._header.partitions)

    @property
    def earliest_time(self) -> float | None:
        times = (page.earliest_time for partition in self._header.partitions.values() for page in partition.pages)
        return min((time for time in times if time is not None), default=None)

    def sum_counts(self, scopes: Iterable[Scope] | None = None) -> Counter[str]:
        """Sum the counts of the postings in `scopes`, or in all scopes."""
        totals = Counter[str]()
        for scope in self._header.partitions if scopes is None else scopes:
            totals.update(self._get_partition(scope).counts)
        return totals

    def count_entries(self, scope: Scope = ANY_SCOPE) -> int:
        return sum(page.size for page in self._get_partition(scope).pages)

    def count_entries_before(self, time: float, scope: Scope = ANY_SCOPE) -> int:
        pages = [page for page in self._get_partition(scope).pages if page.first_entry[0] < time]
        partial_count = bisect_left(self._load_page(pages[-1]), time, key=lambda entry: entry.time) if pages else 0
        return sum(page.size for page in pages[:-1]) + partial_count

    def iterate_latest(self, scope: Scope = ANY_SCOPE, until: float = inf) -> Iterator[Entry]:
        """Yield the entries whose time is at most `until`, latest first."""
        for page in reversed(self._get_partition(scope).pages):
            if page.first_entry[0] <= until:
                yield from (entry for entry in reversed(self._load_page(page)) if entry.time <= until)

    def sample_entries(self) -> dict[Scope, list[Entry]]:
        """Return the latest entries of the scopes that were active last, latest first.

        That is all of them up to `SAMPLE_SIZE`. Beyond that, the scopes share the sample equally."""
        scopes = self.scopes
        if len(scopes) > MAX_SAMPLED_SCOPES:
            scopes.sort(key=lambda scope: next(self.iterate_latest(scope)).time)
            scopes = sorted(scopes[-MAX_SAMPLED_SCOPES:])
        remaining_size, limit = SAMPLE_SIZE, SAMPLE_SIZE
        for index, size in enumerate(sorted(map(self.count_entries, scopes))):
            limit = max(remaining_size // (len(scopes) - index), MIN_SCOPE_SAMPLE_SIZE)
            if size > limit:
                break
            remaining_size -= size
        return {scope: list(islice(self.iterate_latest(scope), limit)) for scope in scopes}

    def list_last_page_keys(self) -> list[str]:
        pages = (partition.pages[-1] for partition in self._header.partitions.values())
        return [self._get_page_key(page) for page in pages if page.inline_entries is None]

    def update(self, removed: Iterable[Posting], added: Iterable[Posting]) -> None:
        changed_pages: set[int] = set()
        for postings, sign in ((removed, -1), (added, 1)):
            for posting in postings:
                partition = self._header.partitions.setdefault(posting.scope, _Partition())
                for name, count in posting.counts.items():
                    partition.counts[name] = partition.counts.get(name, 0) + sign * count
                page = self._find_page(partition, posting.entry)
                changed_pages.add(page.number)
                entries = self._load_page(page)
                index = bisect_left(entries, _get_sort_key(posting.entry), key=_get_sort_key)
                if sign > 0:
                    entries.insert(index, posting.entry)
                else:
                    del entries[index]
        for scope, partition in list(self._header.partitions.items()):
            partition.counts = {name: count for name, count in partition.counts.items() if count}
            partition.pages = [
                saved
                for page in partition.pages
                for saved in (self._save_page(page) if page.number in changed_pages else (page,))
            ]
            if not partition.pages:
                del self._header.partitions[scope]
        self._state.put(self._key, self._header if self._header.partitions else None)

    def _get_partition(self, scope: Scope) -> _Partition:
        return self._header.partitions.get(scope) or _Partition()

    def _get_page_key(self, page: _Page) -> str:
        return f"page/{page.number}/{self._key}"

    def _create_page(self) -> _Page:
        self._header.last_page_number += 1
        return _Page(self._header.last_page_number)

    def _find_page(self, partition: _Partition, entry: Entry) -> _Page:
        partition.pages = partition.pages or [self._create_page()]
        index = bisect_right(partition.pages, _get_sort_key(entry), key=lambda page: page.first_entry)
        return partition.pages[max(index - 1, 0)]

    def _load_page(self, page: _Page) -> list[Entry]:
        if page.inline_entries is not None:
            return page.inline_entries
        if page.number not in self._loaded_pages:
            self._loaded_pages[page.number] = self._state.get(self._get_page_key(page), list[Entry]) or []
        return self._loaded_pages[page.number]

    def _save_page(self, old_page: _Page) -> Iterator[_Page]:
        """Store the entries of `old_page`, and yield the pages that hold them: none if it is empty."""
        entries = self._load_page(old_page)
        self._loaded_pages.pop(old_page.number, None)
        if old_page.inline_entries is None:
            self._state.put(self._get_page_key(old_page), None)
        page_size = MAX_PAGE_ENTRIES if len(entries) <= MAX_PAGE_ENTRIES else MAX_PAGE_ENTRIES * 3 // 4
        for start in range(0, len(entries), page_size):
            page, chunk = self._create_page() if start else old_page, entries[start : start + page_size]
            page.first_entry, page.size = _get_sort_key(chunk[0]), len(chunk)
            times = (entry.earliest_time for entry in chunk)
            page.earliest_time = min((time for time in times if time is not None), default=None)
            page.inline_entries = chunk if len(chunk) <= MAX_INLINE_ENTRIES else None
            if page.inline_entries is None:
                self._state.put(self._get_page_key(page), chunk)
            yield page


def create_entry(time: float | None, root_id: str, value: object, earliest_time: float | None = None) -> Entry:
    return Entry(time or 0, root_id, encode_value(value), earliest_time)


def decode_entry[Value](entry: Entry, value_type: type[Value]) -> Value:
    return decode_value(entry.data, value_type)


def load_timelines(state: MiningState, keys: Collection[str]) -> dict[str, Timeline]:
    """Return the timelines with `keys`, having read their last pages. It makes two requests."""
    state.prefetch(keys)
    timelines = {key: Timeline(state, key) for key in keys}
    state.prefetch(key for timeline in timelines.values() for key in timeline.list_last_page_keys())
    return timelines


def replace_postings(state: MiningState, old: Iterable[Posting], new: Iterable[Posting]) -> Mapping[str, Timeline]:
    """Replace the stored postings `old` with `new`. Return the timelines that changed, by key."""
    obsolete = {(posting.key, posting.scope, posting.entry.root_id): posting for posting in old}
    removed: dict[str, list[Posting]] = defaultdict(list)
    added: dict[str, list[Posting]] = defaultdict(list)
    for posting in new:
        identity = posting.key, posting.scope, posting.entry.root_id
        if obsolete.get(identity) == posting:
            del obsolete[identity]
        else:
            added[posting.key].append(posting)
    for posting in obsolete.values():
        removed[posting.key].append(posting)
    timelines = load_timelines(state, {*removed, *added})
    for key, timeline in timelines.items():
        timeline.update(removed[key], added[key])
    return timelines
