"""Approximate nearest-neighbor search over sparse vectors, and the connected components of the resulting graph."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

BLOCK_SIZE = 96
MAX_NEIGHBORS = 12
ROWS_PER_BATCH = 256

type IndexPairs = tuple[tuple[int, int], ...]


def find_nearest_pairs(vectors: Iterable[Mapping[str, float]], min_scores: Sequence[float]) -> list[tuple[int, int]]:
    """Return sorted index pairs that link each vector to the `MAX_NEIGHBORS` with which it has the largest dot product.

    `min_scores` has the smallest dot product that each vector accepts.

    To keep the cost linear, a term contributes only within a block of `BLOCK_SIZE` consecutive vectors that have it.
    Sort `vectors` so that those with the same frequent terms are close together."""
    matrix = _build_blocked_matrix(vectors)
    transposed, thresholds = matrix.T.tocsr(), np.asarray(min_scores)
    pairs: set[tuple[int, int]] = set()
    for start in range(0, len(min_scores), ROWS_PER_BATCH):
        products = (matrix[start : start + ROWS_PER_BATCH] @ transposed).tocoo()
        # Rounded, so that the order of floating-point additions cannot break a tie.
        rows, columns, scores = products.row + start, products.col, products.data.round(9)
        is_match = (scores >= thresholds[rows]) & (rows != columns)
        order = np.lexsort((columns[is_match], -scores[is_match], rows[is_match]))
        rows, columns = rows[is_match][order], columns[is_match][order]
        is_nearest = np.arange(len(rows)) - np.searchsorted(rows, rows) < MAX_NEIGHBORS
        rows, columns = rows[is_nearest], columns[is_nearest]
        pairs.update(zip(np.minimum(rows, columns).tolist(), np.maximum(rows, columns).tolist(), strict=True))
    return sorted(pairs)


def _build_blocked_matrix(vectors: Iterable[Mapping[str, float]]) -> sparse.csr_array[np.float64]:
    """Return a matrix with a row for each vector, in which a term gets a new column every `BLOCK_SIZE` occurrences."""
    row_offsets, hashes, weights = [0], array("q"), array("d")
    for vector in vectors:
        hashes.extend(map(hash, vector))
        weights.extend(vector.values())
        row_offsets.append(len(weights))
    term_hashes = np.asarray(hashes)
    order = np.argsort(term_hashes, kind="stable")
    occurrence_indexes = np.arange(len(term_hashes)) - np.searchsorted(term_hashes[order], term_hashes[order])
    columns = np.empty_like(order)
    columns[order] = np.cumsum(occurrence_indexes % BLOCK_SIZE == 0)
    shape = (len(row_offsets) - 1, columns.max(initial=0) + 1)
    return sparse.csr_array((np.asarray(weights), columns, np.asarray(row_offsets)), shape=shape)


def find_connected_components(
    node_count: int, pairs: Iterable[tuple[int, int]]
) -> Iterator[tuple[list[int], IndexPairs]]:
    """Yield each component of the graph with edges `pairs`: its nodes, and its edges as indexes into that list."""
    edges = sorted(set(pairs))
    endpoints = np.array(edges, dtype=int).reshape(-1, 2)
    graph = sparse.csr_array((np.ones(len(edges)), (endpoints[:, 0], endpoints[:, 1])), shape=(node_count, node_count))
    labels = connected_components(graph, directed=False)[1].tolist()
    nodes_by_label: dict[int, list[int]] = defaultdict(list)
    local_indexes = []
    for node, label in enumerate(labels):
        local_indexes.append(len(nodes_by_label[label]))
        nodes_by_label[label].append(node)
    edges_by_label: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for a, b in edges:
        edges_by_label[labels[a]].append((local_indexes[a], local_indexes[b]))
    return ((nodes, tuple(edges_by_label[label])) for label, nodes in nodes_by_label.items())
