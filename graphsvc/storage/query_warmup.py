"""Fills Neo4j's plan cache with the queries of imports and decisions, which take a new server seconds to plan."""

import re
from collections.abc import Iterable

from graphsvc.storage.database import Database, Transaction
from graphsvc.storage.nodes import list_declared_names
from graphsvc.storage.resources import ROOT, load_query

_PATTERNS_BEFORE_WRITE = (
    "facts/increment_revision",
    "facts/count_changed_sessions",
    "facts/find_*",
    "facts/get_sessions",
    "facts/get_statements",
    "facts/get_turns",
    "facts/has_changes",
    "facts/list_statement_types",
    "derived/*_lease",
    "derived/finish_consolidation",
    "derived/list_*",
    "analysis/find_*",
    "analysis/get_lineages",
    "analysis/list_*",
    "mining/find_*",
    "mining/get_*",
    "mining/list_all_buckets",
    "mining/list_buckets",
    "projects/list_*",
    "preflight/*",
    "tenants/get_state",
    "erasure/get_pending_deletion",
    "*/get_*_digests",
    "*/list_*digests",
    "entities/delete_all_mentions",
    "entities/list_blast_radii",
    "entities/list_dependent_ids",
    "recurrence/get_evidence",
    "recurrence/get_newest_traces",
    "recurrence/list_cluster_ids",
    "pitfalls/find_by_*",
    "pitfalls/find_overlaps",
    "pitfalls/list_active_pitfalls",
    "skills/list_skills",
    "skills/find_candidate",
    "skills/find_skill",
    "rules/find_rules",
    "rules/list_active_rules",
    "rules/list_checked_rules",
    "rules/list_rule_ids",
)
_PATTERNS_AFTER_WRITE = (
    "*/write_*",
    "facts/find_statements_by_subject",
    "facts/get_statement",
    "facts/get_turn*",
    "facts/list_review_statements",
    "facts/find_related_sessions",
    "erasure/has_tombstones",
    "derived/clear_state",
    "derived/delete_nodes",
    "derived/finish_decision",
    "derived/mark_stale",
    "derived/set_tenant",
    "projects/list_projects",
    "entities/delete_mentions",
    "entities/publish_blast_radii",
    "recurrence/create_clusters",
    "skills/delete_candidates",
    "skills/find_related_candidates",
    "skills/find_skill",
    "rules/find_rules",
)
# No tenant has an empty name and no row is given, so nothing changes.
_EMPTY_PARAMETERS: dict[str, object] = {
    "rows": [],
    "files": [],
    "queries": ["0"],
    "owners": [""],
    "properties": {},
    "ids": [""],
    "turn_ids": [""],
    "content_ids": [""],
    "projects": [""],
    "actions": [""],
    "excluded_ids": [],
    "groups": [""],
    "is_muted": False,
    "pitfall_count": 0,
    "prerequisite_count": 0,
    "ignored_prefixes": [""],
    "is_complete": False,
    "added_changes": 0,
    "has_deferred_keys": False,
    "lease_count": 0,
    "gone": {},
    "result": {},
    "revision": 0,
    "after": 0,
    "limit": 0,
    "seconds": 0,
}


def list_matching_queries(patterns: Iterable[str]) -> list[str]:
    """Raise `FileNotFoundError` for a pattern that matches no query, as after a query was renamed."""
    queries: set[str] = set()
    for pattern in patterns:
        if not (paths := list((ROOT / "cypher").glob(f"{pattern}.cypher"))):
            raise FileNotFoundError(f"No query in {ROOT / 'cypher'} matches the pattern {pattern!r}.")
        queries.update(f"{path.parent.name}/{path.stem}" for path in paths)
    return sorted(queries)


def warm_query_cache(database: Database) -> None:
    """Run each of those queries with empty parameters, before a write, after one, or both, as in real use.

    Neo4j caches a plan by its parameter types and by whether the transaction has written anything.
    """

    def run_queries(transaction: Transaction, patterns: Iterable[str]) -> None:
        for query in list_matching_queries(patterns):
            transaction.run(
                query, **{name: _EMPTY_PARAMETERS.get(name, "") for name in re.findall(r"\$(\w+)", load_query(query))}
            )

    def run_before_and_after_write(transaction: Transaction) -> None:
        run_queries(transaction, _PATTERNS_BEFORE_WRITE)
        transaction.run("warmup/make_empty_change")
        run_queries(transaction, _PATTERNS_AFTER_WRITE)

    database.write("warmup/register_names", **list_declared_names())
    database.run_write_transaction(run_before_and_after_write)
