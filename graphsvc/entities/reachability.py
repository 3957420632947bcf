"""Counts the transitive dependents of every node of a graph at once."""

import networkx

# Bounds the memory of the bit sets to 1 kB for each node.
NODES_PER_PASS = 8192


def count_descendants[Node](graph: networkx.DiGraph[Node]) -> dict[Node, int]:
    """Return the number of other nodes that each node of `graph` reaches. The graph may have cycles."""
    components = networkx.condensation(graph)
    order = list(networkx.topological_sort(components))[::-1]
    successors = networkx.to_dict_of_lists(components)
    sizes = {component: len(components.nodes[component]["members"]) for component in order}
    counts = dict.fromkeys(order, -1)
    start = 0
    while start < len(order):
        # Each pass gives bits to the next nodes in `order`. No earlier component reaches them.
        reached: dict[int, int] = {}
        bit_count = 0
        for component in order[start:]:
            bits = 0
            if bit_count < NODES_PER_PASS:
                bits = ((1 << sizes[component]) - 1) << bit_count
                bit_count, start = bit_count + sizes[component], start + 1
            for successor in successors[component]:
                if successor in reached:
                    bits |= reached[successor]
            if bits:
                reached[component] = bits
                counts[component] += bits.bit_count()
    return {node: counts[component] for node, component in components.graph["mapping"].items()}
