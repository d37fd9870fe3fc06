"""Chooses the leaves that are reserved for evaluation, and summarizes their ranks."""

import dataclasses
import hashlib
from collections.abc import Sequence

import numpy as np

from keml_tf.taxonomy import words
from keml_tf.taxonomy.taxonomy import Taxonomy

HELD_OUT_FRACTION = 0.2


def hash_label(label: str) -> float:
    """Maps a label to [0, 1). The value is independent of case, number and the other concepts."""
    digest = hashlib.sha256(" ".join(words.split_words(label)).encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


def split_leaves(taxonomy: Taxonomy) -> tuple[list[str], list[str]]:
    """Returns the IDs of the training leaves and of the held-out leaves, each in hash order.

    A hash of the label decides, so that a leaf stays held out when the taxonomy is edited,
    reordered or converted to another format.
    """
    graph = taxonomy.graph
    hashes = {
        concept.id: hash_label(concept.label)
        for concept in taxonomy.concepts.values()
        if concept.label and graph.in_degree[concept.id] == 0 and graph.out_degree[concept.id] > 0
    }
    leaves = sorted(hashes, key=lambda leaf: (hashes[leaf], leaf))
    training_leaves = [leaf for leaf in leaves if hashes[leaf] >= HELD_OUT_FRACTION]
    held_out_leaves = [leaf for leaf in leaves if hashes[leaf] < HELD_OUT_FRACTION]
    return training_leaves, held_out_leaves


@dataclasses.dataclass(frozen=True)
class RankingMetrics:
    """Accuracy, mean reciprocal rank and hits at 5, each between 0 and 1."""

    accuracy: float
    mrr: float
    hits_at_5: float


def compute_ranking_metrics(ranks: Sequence[float] | np.ndarray) -> RankingMetrics:
    """Summarizes the rank of each query's best correct parent: 1 is first, `inf` is absent."""
    values = np.asarray(ranks, dtype=float)
    return RankingMetrics(
        float(np.mean(values == 1)), float(np.mean(1 / values)), float(np.mean(values <= 5))
    )


def find_rank(ranked_indices: np.ndarray, correct_indices: np.ndarray) -> float:
    """Returns the rank of the first correct index, or `inf`."""
    positions = np.flatnonzero(np.isin(ranked_indices, correct_indices))
    return float(positions[0] + 1) if len(positions) else np.inf
