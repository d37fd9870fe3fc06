"""Selects the triples that a model learns beside the training set, without held-out pairs."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from keml_tf.common import files
from keml_tf.common.progress import log
from keml_tf.config import DataSettings, PairSettings, are_link_labels
from keml_tf.data import (
    datasets,
    delimited,
    labels,
    legacy_reading,
    normalization,
    reading,
    wordnet,
    writing,
)
from keml_tf.data.datasets import Dataset
from keml_tf.data.read_options import ReadOptions
from keml_tf.errors import UserError

FILE = "kb.tsv"
_COLUMNS = ["x", "y", "label"]
_RANDOM_LABEL = "random"
_RANDOM_PAIRS_PER_RELATED_PAIR = 0.25  # with the broad pool


def build_knowledge_base(
    dataset: Dataset, settings: PairSettings, data_dir: str | None = None
) -> pd.DataFrame:
    """Returns up to `settings.kb_size` triples, as the columns x, y and label.

    They are spread as evenly as possible over the data set's labels or, with the broad pool, over
    all of WordNet's relations in the pool's proportions.

    Raises:
        UserError: `kb`, `relations` or `shared_with` is invalid.
    """
    candidates = _get_candidate_pairs(dataset, settings)
    if not candidates:
        return dataset.train[_COLUMNS].iloc[:0]
    dataset = _add_shared_held_out_pairs(dataset, settings, data_dir)
    allowed_pairs = _remove_leaking_pairs(candidates, dataset, settings.effective_leakage_rule)
    available_counts = {label: len(pairs) for label, pairs in allowed_pairs.items()}
    none_label = _RANDOM_LABEL if settings.uses_broad_pool else dataset.none_label
    if settings.uses_broad_pool:
        related_count = sum(available_counts.values())
        available_counts[_RANDOM_LABEL] = int(_RANDOM_PAIRS_PER_RELATED_PAIR * related_count)
        quotas = _compute_proportional_quotas(available_counts, settings.kb_size)
    else:
        if none_label is not None:
            available_counts.setdefault(none_label, max(available_counts.values()))
        quotas = _compute_even_quotas(available_counts, settings.kb_size)
    triples = pd.concat(
        pairs.head(quotas[label]).assign(label=label) for label, pairs in allowed_pairs.items()
    )
    if none_label is not None and none_label not in allowed_pairs:
        rng = np.random.default_rng(settings.seed)
        unrelated_pairs = sample_unrelated_pairs(
            triples, quotas[none_label], dataset, rng, *candidates.values()
        )
        triples = pd.concat([triples, unrelated_pairs.assign(label=none_label)])
    label_counts = [f"{count:,} {label}" for label, count in triples.label.value_counts().items()]
    log.info(
        "Knowledge base under the %s rule: %s",
        settings.effective_leakage_rule,
        ", ".join(label_counts) or "empty",
    )
    return triples[_COLUMNS]


def write_knowledge_base(
    triples: pd.DataFrame, settings: PairSettings, run_directory: Path
) -> dict[str, str]:
    """Writes kb.tsv, and returns the stage's metadata: the checksum of the WordNet pool."""
    writing.write_tables([triples], run_directory / FILE, header=False)
    pool = wordnet.BROAD_POOL if settings.uses_broad_pool else wordnet.STRICT_POOL
    return {"wordnet_pool": files.compute_checksum(pool)}


def read_knowledge_base(run_directory: Path) -> pd.DataFrame:
    """Returns the triples of a run's kb.tsv."""
    with (run_directory / FILE).open(encoding="utf-8", newline="\n") as lines:
        rows = [
            [delimited.unquote_tsv_cell(cell) for cell in line.removesuffix("\n").split("\t")]
            for line in lines
        ]
    return pd.DataFrame(rows, columns=_COLUMNS, dtype=object)


def sample_unrelated_pairs(
    source: pd.DataFrame,
    count: int,
    dataset: Dataset,
    rng: np.random.Generator,
    *related_pairs: pd.DataFrame,
) -> pd.DataFrame:
    """Returns random pairs of `source`'s terms, none in WordNet, `dataset` or `related_pairs`."""
    known_pairs = [wordnet.read_pool(), *dataset.splits.values(), *related_pairs] if count else []
    return wordnet.sample_random_pairs(source, count, known_pairs, rng)


def map_labels_to_relations(dataset: Dataset, settings: PairSettings) -> list[str | None]:
    """Returns, for each label, the name of the pretrained head that means the same, or None."""
    if settings.kb and not settings.uses_pretrained:
        return list(dataset.labels)
    if settings.uses_pretrained and are_link_labels(dataset.labels):
        return list(dataset.labels)
    relations = dataset.match_relations(settings.relations)
    return [
        _RANDOM_LABEL if label == dataset.none_label else relations.get(label)
        for label in dataset.labels
    ]


def _get_candidate_pairs(dataset: Dataset, settings: PairSettings) -> dict[str, pd.DataFrame]:
    """Returns the pairs to select from, by label."""
    if settings.kb:
        return _read_user_pairs(dataset, settings) if settings.kb_size else {}
    relations = dataset.match_relations(settings.relations)  # validates it even without triples
    if (settings.kb_size or settings.uses_pretrained) and not are_link_labels(dataset.labels):
        _log_relations(relations, dataset)
    if not settings.uses_triples:
        return {}
    if settings.uses_broad_pool:
        return wordnet.get_bidirectional_pairs()
    return {label: wordnet.get_relation_pairs(relation) for label, relation in relations.items()}


def _log_relations(relations: dict[str, str], dataset: Dataset) -> None:
    for label in dataset.labels:
        if label in relations:
            log.info("%s is WordNet's %s.", label, wordnet.describe_relation(relations[label]))
        elif label != dataset.none_label:
            log.info("%s learns from its own rows alone; --relations can map it to WordNet.", label)


def _add_shared_held_out_pairs(
    dataset: Dataset, settings: PairSettings, data_dir: str | None
) -> Dataset:
    """Extends the test set by the held-out pairs of the data sets that will share the encoder."""
    held_out_tables = [dataset.test]
    data_settings = DataSettings(
        split=settings.split,
        split_seed=settings.split_seed,
        reader_version=settings.reader_version,
        encoding=settings.encoding,
        skip_invalid_rows=settings.skip_invalid_rows,
    )
    for name in filter(None, map(str.strip, settings.shared_with.split(","))):
        other_dataset = datasets.load_dataset(name, data_settings, data_dir)
        if other_dataset.kind != "pairs":
            raise UserError(f"--shared_with: {name} holds sentences, not pairs. Remove it.")
        held_out_tables += [other_dataset.val, other_dataset.test]
    return dataclasses.replace(dataset, test=pd.concat(held_out_tables))


def _read_user_pairs(dataset: Dataset, settings: PairSettings) -> dict[str, pd.DataFrame]:
    options = ReadOptions(
        "pairs",
        labeled=True,
        encoding=settings.encoding,
        skip_invalid_rows=settings.skip_invalid_rows,
        legacy=settings.reader_version == legacy_reading.VERSION,
    )
    triples = reading.read_examples(settings.kb, options)
    triples["label"] = labels.canonicalize_labels(
        triples.label, labels.build_canonical_labels(dataset.labels)
    )
    unknown_labels = sorted(set(triples.label) - set(dataset.labels))
    if unknown_labels:
        log.info("%s: ignoring labels that the data set lacks: %s", settings.kb, unknown_labels)
    pairs_by_label = {
        str(label): rows[["x", "y"]]
        for label, rows in triples.groupby("label")
        if label in dataset.labels
    }
    if not pairs_by_label:
        raise UserError(
            f"{settings.kb} has none of the labels {', '.join(dataset.labels)}. Rename its labels."
        )
    return pairs_by_label


def _remove_leaking_pairs(
    candidates: Mapping[str, pd.DataFrame], dataset: Dataset, leakage_rule: str
) -> dict[str, pd.DataFrame]:
    # Training pairs are excluded too, so that the knowledge base never contradicts their labels.
    excluded_pairs = {
        key for split in dataset.splits.values() for key in normalization.get_pair_keys(split)
    }
    excluded_terms: set[str] = set()
    if leakage_rule == "word":
        for split in (dataset.val, dataset.test):
            excluded_terms.update(*normalization.get_pair_keys(split))
    allowed_pairs = {}
    for label, pairs in candidates.items():
        is_allowed = [
            key not in excluded_pairs and key.isdisjoint(excluded_terms)
            for key in normalization.get_pair_keys(pairs)
        ]
        allowed_pairs[label] = pairs[is_allowed]
    return allowed_pairs


def _compute_even_quotas(available_counts: Mapping[str, int], total: int) -> dict[str, int]:
    """Divides `total` equally, and redistributes what a label with too few pairs cannot fill."""
    quotas: dict[str, int] = {}
    for label in sorted(available_counts, key=available_counts.__getitem__):
        remaining_label_count = len(available_counts) - len(quotas)
        even_quota = (total - sum(quotas.values())) // remaining_label_count
        quotas[label] = min(available_counts[label], even_quota)
    return quotas


def _compute_proportional_quotas(available_counts: Mapping[str, int], total: int) -> dict[str, int]:
    """Divides `total` in proportion to `available_counts`, which it never exceeds."""
    cumulative_counts = np.cumsum([0, *available_counts.values()])
    available_total = cumulative_counts[-1]
    cumulative_quotas = cumulative_counts * min(total, available_total) // max(1, available_total)
    return dict(zip(available_counts, np.diff(cumulative_quotas).tolist(), strict=True))
