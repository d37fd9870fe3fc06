"""Seeded, stratified splits in which the duplicates of an example stay together."""

import collections
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from keml_tf.common.progress import log
from keml_tf.data import normalization

# Gives each row a key that its duplicates share. A pair's key is the set of its terms' keys.
type KeyFunction = Callable[[pd.DataFrame], Sequence[Any]]


def split_examples(
    examples: pd.DataFrame,
    fraction: float,
    rng: np.random.Generator,
    get_keys: KeyFunction = normalization.get_example_keys,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Holds out about `fraction` of each label's examples.

    Returns:
        The remaining examples, which include every label, and the held-out ones.
    """
    labels = examples.label.tolist()
    remaining_counts = collections.Counter(labels)
    quotas = {label: max(1, round(fraction * count)) for label, count in remaining_counts.items()}
    groups = _group_rows(get_keys(examples))
    is_held_out = np.zeros(len(examples), bool)
    for group_index in rng.permutation(len(groups)):
        rows = groups[group_index]
        if quotas[labels[rows[0]]] <= 0:
            continue
        counts = collections.Counter(labels[row] for row in rows)
        if all(remaining_counts[label] > count for label, count in counts.items()):
            is_held_out[rows] = True
            for label, count in counts.items():
                remaining_counts[label] -= count
                quotas[label] -= count
    return examples[~is_held_out], examples[is_held_out]


def split_by_word(
    examples: pd.DataFrame,
    fraction: float,
    rng: np.random.Generator,
    get_keys: KeyFunction = normalization.get_example_keys,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Holds out words with their pairs, and drops each pair that has only one held-out word.

    Returns:
        The remaining pairs, which include every label, and the held-out ones, which are about
        `fraction` of both.
    """
    keys = get_keys(examples)
    labels = examples.label.tolist()
    rows_by_word = collections.defaultdict(list)
    # The label counts of the remaining rows: in total, by word, and by pair of two words.
    total_counts = collections.Counter(labels)
    counts: dict[Hashable, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for row, key in enumerate(keys):
        for word in key:
            rows_by_word[word].append(row)
        for counter_key in _list_counter_keys(key):
            counts[counter_key][labels[row]] += 1

    held_out_words: set[str] = set()
    removed_rows: set[int] = set()  # rows with a held-out word
    held_out_rows: set[int] = set()  # rows with held-out words only
    for drawn_row in rng.permutation(len(keys)):
        kept_count = len(keys) - len(removed_rows) + len(held_out_rows)
        if len(held_out_rows) >= fraction * kept_count:
            break
        new_words = keys[drawn_row] - held_out_words
        lost_counts = sum((counts[word] for word in new_words), collections.Counter[str]())
        if len(new_words) == 2:
            lost_counts -= counts[keys[drawn_row]]  # counted under both words
        if any(total_counts[label] <= count for label, count in lost_counts.items()):
            continue
        total_counts.subtract(lost_counts)
        held_out_words |= new_words
        for row in {row for word in new_words for row in rows_by_word[word]}:
            if keys[row] <= held_out_words:
                held_out_rows.add(row)
            if row not in removed_rows:
                removed_rows.add(row)
                for counter_key in _list_counter_keys(keys[row]):
                    counts[counter_key][labels[row]] -= 1
    dropped_count = len(removed_rows - held_out_rows)
    log.info("--split=word drops %d pairs that have a word in each of two splits.", dropped_count)
    remaining_rows = sorted(set(range(len(keys))) - removed_rows)
    return examples.iloc[remaining_rows], examples.iloc[sorted(held_out_rows)]


def assign_folds(
    examples: pd.DataFrame,
    fold_count: int,
    rng: np.random.Generator,
    get_keys: KeyFunction = normalization.get_example_keys,
) -> np.ndarray:
    """Returns each row's fold for cross-validation, assigned round-robin within each label."""
    labels = examples.label.tolist()
    groups = _group_rows(get_keys(examples))
    shuffled_groups = [groups[index] for index in rng.permutation(len(groups))]
    folds = np.empty(len(examples), int)
    for index, rows in enumerate(sorted(shuffled_groups, key=lambda rows: labels[rows[0]])):
        folds[rows] = index % fold_count
    return folds


def _list_counter_keys(pair_key: normalization.PairKey) -> list[Hashable]:
    return [*pair_key, pair_key]


def _group_rows(keys: Sequence[Hashable]) -> list[list[int]]:
    groups = collections.defaultdict(list)
    for row, key in enumerate(keys):
        groups[key].append(row)
    return list(groups.values())
