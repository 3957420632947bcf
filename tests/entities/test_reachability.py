import networkx
import pytest

from graphsvc.entities import reachability


@pytest.mark.parametrize("edge_count", [0, 60, 100, 400])
def test_counts_match_networkx_across_passes_and_cycles(monkeypatch, edge_count):
    monkeypatch.setattr(reachability, "NODES_PER_PASS", 7)
    graph = networkx.gnm_random_graph(80, edge_count, seed=5, directed=True)
    assert reachability.count_descendants(graph) == {node: len(networkx.descendants(graph, node)) for node in graph}
