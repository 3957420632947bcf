"""A Bloom filter of the lineage index's terms. Lucene takes 40 microseconds to find that it does not have a term."""

from collections.abc import Iterable

BIT_COUNT = 2**26


class TermFilter:
    """Terms are hashes already, so each sets one bit. With a million terms, 1.5% of the others are false positives."""

    def __init__(self) -> None:
        self._bits = bytearray(BIT_COUNT // 8)

    def add_terms(self, terms: Iterable[int]) -> None:
        for term in terms:
            self._bits[term % BIT_COUNT // 8] |= 1 << term % 8

    def __contains__(self, term: int) -> bool:
        return bool(self._bits[term % BIT_COUNT // 8] & 1 << term % 8)
