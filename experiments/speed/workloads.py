"""The examples that every system is given."""

import re

import numpy as np
import pandas as pd

from experiments import benchmarks

RELATION_COUNT, CONCEPT_SIZE = 7, 768  # EVALution's Relation Learner on BERT-base
# Their word vectors have the size of CR-CNN's default ones, with a third of the download.
CRCNN_MODELS = ("google-bert/bert-base-uncased", "FacebookAI/roberta-base")


def sample_pairs(dataset: str, pair_count: int, words_per_term: int = 1) -> pd.DataFrame:
    """Returns distinct pairs of a benchmark's terms, which keep their frequencies in its rows."""
    training_set = benchmarks.load_benchmark(dataset).train
    terms = np.array([*training_set.x, *training_set.y], object)
    drawn = np.random.default_rng(0).choice(terms, (4 * pair_count + 100, 2, words_per_term))
    pairs = pd.DataFrame([[" ".join(x), " ".join(y)] for x, y in drawn], columns=["x", "y"])
    pairs = pairs.drop_duplicates(ignore_index=True)
    if len(pairs) < pair_count:
        raise SystemExit(f"{dataset} has too few terms for {pair_count:,} distinct pairs.")
    return pairs[:pair_count]


def select_sorted_batches(
    lengths: np.ndarray, batch_size: int, batch_count: int
) -> list[np.ndarray]:
    """Returns evenly spaced batches of an epoch that is sorted by length."""
    order = np.argsort(lengths, kind="stable")
    midpoints = (np.arange(batch_count) + 0.5) * len(order) / batch_count
    starts = (midpoints - batch_size / 2).astype(int)
    return [order[start : start + batch_size] for start in starts]


def shuffle_batches(batches: list[np.ndarray]) -> list[np.ndarray]:
    """Returns the same examples in random batches of the same size."""
    return np.split(np.random.default_rng(0).permutation(np.concatenate(batches)), len(batches))


def sample_concept_vectors() -> np.ndarray:
    """Returns random vectors in the shape of EVALution's training set, [pairs, 2, d]."""
    shape = (len(benchmarks.load_benchmark("evalution").train), 2, CONCEPT_SIZE)
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def split_semeval_words() -> list[list[str]]:
    """Returns the words of each of SemEval's training sentences."""
    texts = benchmarks.load_benchmark("semeval").train.text
    return [re.findall(r"[^\W_]+|\S", re.sub(r"</?e\d>", " ", text.lower())) for text in texts]
