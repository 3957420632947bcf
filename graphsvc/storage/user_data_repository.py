"""Copies the nodes and relationships that a user added to the graph, for example in Neo4j Browser."""

from itertools import batched

from graphsvc.storage.batching import MAX_BATCH_ITEMS
from graphsvc.storage.database import Database, Row
from graphsvc.storage.nodes import list_declared_names


def copy_user_data(source: Database, target: Database) -> None:
    """Copy every node and relationship that graphsvc does not declare from `source` to `target`.

    `target` must already hold graphsvc's own nodes. A relationship to one that it lacks is omitted.
    """
    names = list_declared_names()
    copy_ids: dict[str, str] = {}
    for batch in batched(source.read("user_data/list_nodes", labels=names["labels"]), MAX_BATCH_ITEMS, strict=False):
        rows = target.write("user_data/create_nodes", rows=list(batch))
        copy_ids.update((row["source_id"], row["copy_id"]) for row in rows)

    def find_copy_id(node: Row) -> str | None:
        if node["label"] is None:
            return copy_ids.get(node["element_id"])
        rows = target.read("user_data/find_node", label=node["label"], tenant=node["tenant"], id=node["id"])
        return rows[0]["element_id"] if rows else None

    relationships = source.read("user_data/list_relationships", labels=names["labels"], types=names["types"])
    for relationship in relationships:
        relationship["source_id"], relationship["target_id"] = map(find_copy_id, relationship.pop("endpoints"))
    for batch in batched(relationships, MAX_BATCH_ITEMS, strict=False):
        target.write("user_data/create_relationships", rows=list(batch))
