"""An inverted index in Neo4j's full-text index, so that a term of many sessions needs no list of them."""

from collections.abc import Iterable, Mapping
from itertools import batched

from xxhash import xxh3_64_intdigest

from graphsvc.domain.ids import compute_content_id
from graphsvc.storage.database import Database, Row

WRITE_TERMS_QUERY = "mining/write_terms"
# Lucene refuses a query with more than 1024 terms.
TERMS_PER_QUERY = 500


class TermIndex:
    """Finds keys by their terms, which are 64-bit hashes. It is emptied with the `KeyedStore`."""

    def __init__(self, database: Database, tenant: str, name: str) -> None:
        self._database, self._tenant, self._name = database, tenant, name
        # All tenants and indexes share one full-text index.
        self._salt = xxh3_64_intdigest(f"{name}:{tenant}".encode())

    def build_rows(self, terms_by_key: Mapping[str, Iterable[int]]) -> list[Row]:
        """Return the rows of `WRITE_TERMS_QUERY` that replace the terms of each key."""
        return [
            {
                "id": f"{self._name}:{compute_content_id(key)}",
                "name": self._name,
                "key": key,
                "terms": self._format_terms(terms),
            }
            for key, terms in terms_by_key.items()
        ]

    def find_keys(self, terms: Iterable[int]) -> list[str]:
        """Return the sorted keys that have any of `terms`."""
        if not (queries := list(map(self._format_terms, batched(terms, TERMS_PER_QUERY, strict=False)))):
            return []
        [row] = self._database.read("mining/find_keys_by_terms", tenant=self._tenant, name=self._name, queries=queries)
        return sorted(row["keys"])

    def _format_terms(self, terms: Iterable[int]) -> str:
        return " ".join([f"{(term ^ self._salt) >> 16:x}" for term in terms])
