"""Measures how time and memory grow, on synthetic taxonomies and with a stand-in model.

The neural models cost a constant time for each text or pair, so their calls are counted instead.
"""

import concurrent.futures
import functools
import resource
import time
import zlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from keml_tf.taxonomy.auditing import audit_taxonomy
from keml_tf.taxonomy.induction import induce_taxonomy
from keml_tf.taxonomy.placing import place_terms
from keml_tf.taxonomy.taxonomy import Taxonomy

JOBS = ("place", "audit", "induce")
CONCEPT_COUNTS = (12_500, 25_000, 50_000)
EMBEDDING_SIZE = 384  # as in all-MiniLM-L6-v2
_MEAN_CHILD_COUNT = 6


class WordOverlapModel:
    """Embeds a text as a bag of words, and takes a label that ends another for its parent."""

    def __init__(self) -> None:
        self.pair_count = 0

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        vectors = np.array([sum(map(_embed_word, text.split() or [""])) for text in texts])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def score_links(self, children: Sequence[str], parents: Sequence[str]) -> np.ndarray:
        self.pair_count += len(children)
        is_parent = [
            child.split()[-1:] == parent.split()[:1]
            for child, parent in zip(children, parents, strict=True)
        ]
        return np.log(np.where(np.c_[is_parent], [0.8, 0.1, 0.1], [0.02, 0.03, 0.95]))

    def score_synonyms(self, first: Sequence[str], second: Sequence[str]) -> np.ndarray:
        return np.zeros(len(first))


def build_synthetic_taxonomy(concept_count: int) -> Taxonomy:
    """Returns a random tree. A label is a new word, followed by the new word of its parent."""
    rng = np.random.default_rng(0)
    letters = rng.choice(list("abcdefghijklmnopqrtuvwxyz"), (concept_count, 9))
    words = ["".join(word) for word in letters]
    labels, pairs = [words[0]], []
    for child in range(1, concept_count):
        parent = rng.integers(child // (2 * _MEAN_CHILD_COUNT), child // _MEAN_CHILD_COUNT + 1)
        labels.append(f"{words[child]} {words[parent]}")
        pairs.append((labels[child], labels[parent]))
    return Taxonomy.from_pairs(pairs)


def measure_scaling(jobs: Sequence[str], concept_counts: Sequence[int]) -> pd.DataFrame:
    """Runs each job in a new process, so that each has its own peak memory."""
    with concurrent.futures.ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        futures = [
            executor.submit(_run_job, job, count) for job in jobs for count in concept_counts
        ]
        return pd.DataFrame([future.result() for future in futures])


def _run_job(job: str, concept_count: int) -> dict[str, object]:
    model, taxonomy = WordOverlapModel(), build_synthetic_taxonomy(concept_count)
    labels = list(taxonomy.concepts)
    start_time = time.perf_counter()
    if job == "place":
        place_terms(model, [f"new {label.split()[0]}" for label in labels[:100]], taxonomy)
    elif job == "audit":
        audit_taxonomy(model, taxonomy)
    else:
        induce_taxonomy(model, labels, root=taxonomy.top_concept_ids[0])
    return {
        "job": job,
        "concept_count": concept_count,
        "seconds": round(time.perf_counter() - start_time, 1),
        "peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        "pair_count": model.pair_count,
    }


@functools.lru_cache(4096)
def _embed_word(word: str) -> np.ndarray:
    rng = np.random.default_rng(zlib.crc32(word.encode()))
    return rng.standard_normal(EMBEDDING_SIZE, dtype=np.float32)
