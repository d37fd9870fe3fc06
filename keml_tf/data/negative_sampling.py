"""Samples unrelated pairs for a data set that has only related ones."""

import collections
import functools

import numpy as np
import pandas as pd

from keml_tf.data import normalization

_DRAWS_PER_PAIR = 20
_MAX_CYCLE_SIZE = 100  # beyond it, the links are associations, and paths connect nearly all terms


class NegativeSampler:
    """Samples pairs that a graph of links does not connect, never the same pair twice.

    Args:
        links: The related pairs, as x and y.
        known_pairs: Pairs that must not be sampled in either order, including `links`.
        is_directed: Whether the relation is directed, so that a path of links in one direction,
            such as from a term to its grandparent, also counts as a link.
        rng: The source of randomness.
    """

    def __init__(
        self,
        links: pd.DataFrame,
        known_pairs: pd.DataFrame,
        is_directed: bool,
        rng: np.random.Generator,
    ) -> None:
        self._rng = rng
        self._used_keys = set(normalization.get_pair_keys(known_pairs))
        self._successors: dict[str, set[str]] = collections.defaultdict(set)
        if is_directed and _measure_largest_cycle(links) <= _MAX_CYCLE_SIZE:
            for x, y in zip(links.x.tolist(), links.y.tolist(), strict=True):
                self._successors[normalization.get_term_key(x)].add(normalization.get_term_key(y))
        self._find_reachable = functools.lru_cache(2**14)(self._search_graph)

    def sample_pairs(self, x_terms: pd.Series, y_terms: pd.Series, count: int) -> pd.DataFrame:
        """Returns up to `count` pairs. Terms keep their frequencies, so none predicts the label."""
        pairs: list[tuple[str, str]] = []
        for _ in range(_DRAWS_PER_PAIR):
            drawn_x = self._rng.choice(x_terms.to_numpy(), count)
            drawn_y = self._rng.choice(y_terms.to_numpy(), count)
            for x, y in zip(drawn_x, drawn_y, strict=True):
                if len(pairs) < count and self._is_available(x, y):
                    self._used_keys.add(normalization.get_pair_key(x, y))
                    pairs.append((x, y))
            if len(pairs) == count:
                break
        return pd.DataFrame(pairs, columns=["x", "y"], dtype=object)

    def _is_available(self, x: str, y: str) -> bool:
        key = normalization.get_pair_key(x, y)
        if len(key) < 2 or key in self._used_keys:
            return False
        first, second = key
        return second not in self._find_reachable(first) and first not in self._find_reachable(
            second
        )

    def _search_graph(self, start: str) -> set[str]:
        reached: set[str] = set()
        pending = [start]
        while pending:
            new_terms = self._successors.get(pending.pop(), set()) - reached
            reached |= new_terms
            pending.extend(new_terms)
        return reached


def _measure_largest_cycle(links: pd.DataFrame) -> int:
    """Returns the number of terms in the graph's largest strongly connected component."""
    from scipy import sparse  # slow to import

    term_ids, terms = pd.concat([links.x, links.y]).map(normalization.get_term_key).factorize()
    edges = (np.ones(len(links)), tuple(term_ids.reshape(2, -1)))
    graph = sparse.coo_array(edges, shape=(len(terms), len(terms)))
    _, component_ids = sparse.csgraph.connected_components(graph, connection="strong")
    return int(np.bincount(component_ids).max())
