"""The maximum spanning arborescence of a sparse graph of candidate parents."""

from collections.abc import Mapping

import networkx as nx

from keml_tf.common.progress import log

# The budget of the exact search. A round costs the node count, and a component its size squared.
BASE_BUDGET = 100_000
BUDGET_PER_NODE = 50
_OUTSIDE = -1


def find_best_parents(scores: Mapping[int, Mapping[int, float]]) -> dict[int, int]:
    """Chooses a parent for each node, so that the sum of the scores is maximal without a cycle.

    NetworkX copies the whole graph for each cycle that it contracts. So only the nodes that have
    been part of a cycle are passed to it, one strongly connected component at a time, and the
    other nodes take their best parent. That is a relaxation of the problem, and its solution is
    therefore optimal as soon as it has no cycle. Nearly symmetric scores can make the components
    large, so that the budget is exceeded; the remaining cycles are then broken greedily.

    Args:
        scores: For each node but the root, the score of each candidate parent. Nodes are
            non-negative integers, and the root is a candidate of every node.

    Returns:
        The parent of each node in `scores`.
    """
    parents = {node: max(row, key=row.__getitem__) for node, row in scores.items()}
    constrained_nodes: set[int] = set()
    budget = BASE_BUDGET + BUDGET_PER_NODE * len(scores)
    while True:
        components = nx.strongly_connected_components(nx.DiGraph(list(parents.items())))
        cyclic_nodes = {node for nodes in components if len(nodes) > 1 for node in nodes}
        if not cyclic_nodes:
            return parents
        constrained_nodes |= cyclic_nodes
        graph = nx.DiGraph()
        for node in sorted(constrained_nodes):
            for parent in _prune_candidates(scores[node], constrained_nodes):
                graph.add_edge(node, parent)
        unsolved = [n for n in nx.strongly_connected_components(graph) if n & cyclic_nodes]
        budget -= len(scores) + sum(len(component) ** 2 for component in unsolved)
        if budget < 0:
            log.info("The exact search for the best tree is too slow; approximating it.")
            return _break_cycles(scores, parents)
        for component in unsolved:
            parents |= _solve_component(scores, component)


def _break_cycles(
    scores: Mapping[int, Mapping[int, float]], parents: Mapping[int, int]
) -> dict[int, int]:
    """Adds the current links and then the others, the best first, unless they close a cycle."""
    links = [(node, parent) for node, row in scores.items() for parent in row]
    links.sort(key=lambda link: (parents[link[0]] != link[1], -scores[link[0]][link[1]]))
    trees = nx.utils.UnionFind()
    acyclic_parents = {}
    for node, parent in links:
        if node not in acyclic_parents and trees[node] != trees[parent]:
            acyclic_parents[node] = parent
            trees.union(node, parent)
    return {node: acyclic_parents[node] for node in scores}


def _prune_candidates(scores: Mapping[int, float], nodes: set[int]) -> dict[int, float]:
    """Keeps the best parent outside `nodes`, which is always feasible, and the better ones.

    Ties are broken in a fixed order, so that a larger `nodes` keeps a superset. Otherwise a
    solution could close a cycle across components, and the iteration would not terminate.
    """
    kept = {}
    for parent in sorted(scores, key=scores.__getitem__, reverse=True):
        kept[parent] = scores[parent]
        if parent not in nodes:
            break
    return kept


def _solve_component(scores: Mapping[int, Mapping[int, float]], nodes: set[int]) -> dict[int, int]:
    graph = nx.DiGraph()
    for node in sorted(nodes):
        for parent, score in _prune_candidates(scores[node], nodes).items():
            source = parent if parent in nodes else _OUTSIDE
            graph.add_edge(source, node, weight=score, parent=parent)
    tree = nx.maximum_spanning_arborescence(graph)
    return {node: graph.edges[source, node]["parent"] for source, node in tree.edges}
