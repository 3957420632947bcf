"""Computes the SVG coordinates of the workbench's charts: the weekly trend line and the tree of dependents."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from graphsvc.domain.declarations import Provenance
from graphsvc.entities.models import DependencyPage, EntityRecord
from graphsvc.recurrence.models import ClusterRecord

TREND_WEEKS = 12
TREND_WIDTH, TREND_HEIGHT = 88, 22
MAX_TREE_PATHS = 20
COLUMN_WIDTH, ROW_HEIGHT, HEADING_HEIGHT = 220, 38, 30


class TreeNode(NamedTuple):
    entity: EntityRecord
    x: int
    y: int
    parent: TreeNode | None


class TreeEdge(NamedTuple):
    dependent: TreeNode
    dependency: TreeNode
    is_inferred: bool


class TreeLayout(NamedTuple):
    nodes: list[TreeNode]
    edges: list[TreeEdge]
    columns: range
    width: int
    height: int


def list_weekly_runs(cluster: ClusterRecord, latest_timestamp: float) -> list[int]:
    return list(cluster.get_weekly_trend(latest_timestamp, TREND_WEEKS).values())


def format_trend_points(run_counts: Sequence[int]) -> str:
    """Return the `points` attribute of an SVG polyline, scaled to the largest count."""
    x_step, max_count = TREND_WIDTH // (TREND_WEEKS - 1), max(*run_counts, 1)
    return " ".join(
        f"{index * x_step},{TREND_HEIGHT - count * TREND_HEIGHT // max_count}" for index, count in enumerate(run_counts)
    )


def compute_tree_layout(page: DependencyPage) -> TreeLayout:
    """Lay out the first paths of `page` with one column per depth, and every edge between their entities."""
    children: dict[str | None, dict[str, EntityRecord]] = defaultdict(dict)
    for path in page.paths[:MAX_TREE_PATHS]:
        children[None][path.entities[0].id] = path.entities[0]
        children[path.entities[-2].id][path.entities[-1].id] = path.entities[-1]
    nodes: list[TreeNode] = []

    def add_children(parent: TreeNode | None, y: int) -> int:
        for entity in children[parent.entity.id if parent else None].values():
            nodes.append(node := TreeNode(entity, parent.x + COLUMN_WIDTH if parent else 0, y, parent))
            y = max(add_children(node, y), y + ROW_HEIGHT)
        return y

    height = add_children(None, HEADING_HEIGHT)
    width = max(node.x for node in nodes) + COLUMN_WIDTH
    nodes_by_id = {node.entity.id: node for node in nodes}
    edges = [
        TreeEdge(node, nodes_by_id[link.dependency.id], link.provenance is Provenance.INFERRED)
        for node in nodes
        for link in page.links.get(node.entity.id, ())
        if link.dependency.id in nodes_by_id
    ]
    return TreeLayout(nodes, edges, range(0, width, COLUMN_WIDTH), width, height)
