"""A data set in its three splits, from a benchmark's name or from users' own examples."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from keml_tf.common.progress import log
from keml_tf.config import DataSettings
from keml_tf.data import (
    benchmarks,
    label_checks,
    labels,
    legacy_reading,
    normalization,
    reading,
    relation_matching,
    sources,
    split_files,
    splitting,
    wordnet,
)
from keml_tf.data.columns import ROLES, Kind
from keml_tf.data.negative_sampling import NegativeSampler
from keml_tf.data.read_options import ReadOptions
from keml_tf.data.sources import Source
from keml_tf.errors import UserError
from keml_tf.metrics import classification

LINK_LABEL = "related"  # for a file of pairs without a label column
SAMPLED_LABEL = "random"
_HELD_OUT_FRACTION = 0.1

type _Splits = dict[str, pd.DataFrame]


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Labeled examples. Each split has the columns x, y and label, or text and label.

    Attributes:
        train: The training examples. In each split, the index is the line number.
        val: The validation examples.
        test: The test examples, which may have labels that `labels` lacks.
        labels: The training labels; a label's id is its index here.
        none_label: The label for no relation: KEML's random class, CR-CNN's artificial one.
        metric: The name of the headline metric.
        benchmark: The benchmark's name, or None for users' own data.
        columns: The training file's header name for each role, or the position that the user gave.
        has_sampled_negatives: Whether the examples of `none_label` were sampled, not read.
        reader_version: The version of the rules under which the data was read and split.
    """

    train: pd.DataFrame
    val: pd.DataFrame
    test: pd.DataFrame
    labels: tuple[str, ...]
    none_label: str | None
    metric: str
    benchmark: str | None = None
    columns: Mapping[str, str] = dataclasses.field(default_factory=dict)
    has_sampled_negatives: bool = False
    reader_version: int = 2

    @property
    def kind(self) -> Kind:
        """Either `pairs` or `sentences`."""
        return _get_kind(self.train)

    @property
    def splits(self) -> _Splits:
        """The three tables by name."""
        return {"train": self.train, "val": self.val, "test": self.test}

    @property
    def relation_ids(self) -> np.ndarray:
        """The ids of all labels except `none_label`."""
        return np.flatnonzero([label != self.none_label for label in self.labels])

    @property
    def is_unrelated(self) -> np.ndarray:
        """For each training example, whether its label is `none_label`."""
        return (self.train.label == self.none_label).to_numpy()

    @property
    def split_key_function(self) -> splitting.KeyFunction:
        """The keys by which duplicates were kept in one split, for `splitting.assign_folds`."""
        return _get_key_function(self.reader_version, self.benchmark)

    def encode_labels(self, examples: pd.DataFrame) -> np.ndarray:
        """Returns the id of each example's label, or -1 for a label that `labels` lacks."""
        return pd.Index(self.labels).get_indexer(pd.Index(examples.label)).astype(np.int32)

    def compute_validation_f1(self, predicted_ids: np.ndarray) -> float:
        """Returns the F1 under `metric` of one predicted label id for each validation example."""
        predicted = [self.labels[index] for index in predicted_ids]
        gold = self.val.label.tolist()
        return classification.score_labels(gold, predicted, self.metric, self.none_label).overall.f1

    def compute_checksums(self) -> dict[str, str]:
        """Returns a SHA-256 of each split's examples, which is independent of the file format."""
        roles = [*ROLES[self.kind], "label"]
        checksums = {}
        for name, examples in self.splits.items():
            serialized = json.dumps(examples[roles].to_numpy().tolist())
            checksums[name] = hashlib.sha256(serialized.encode()).hexdigest()
        return checksums

    def match_relations(self, overrides: str = "") -> dict[str, str]:
        """Returns the WordNet relation of each label that has one.

        Args:
            overrides: The value of --relations.

        Raises:
            UserError: `overrides` names an unknown label or relation.
        """
        if self.benchmark:
            relations = benchmarks.BENCHMARKS[self.benchmark].relations
            matched = {label: relations[label] for label in relations if label in self.labels}
        else:
            legacy = self.reader_version == legacy_reading.VERSION
            matched = relation_matching.match_relations(self.train, legacy)
        return relation_matching.override_relations(matched, overrides, self.labels)

    def describe(self) -> str:
        """Returns the label counts, conflicting labels, and the overlap between splits."""
        counts = pd.DataFrame(
            {name: examples.label.value_counts() for name, examples in self.splits.items()}
        )
        counts = counts.reindex(labels.sort_labels(counts.index)).fillna(0).astype(int)
        lines = [counts.rename_axis(None).to_string()]
        lines.append(f"The label for no relation: {self.none_label or '(none; see --none_label)'}")
        if self.has_sampled_negatives:
            lines.append("Its pairs were sampled, because the data has related pairs only.")
        inputs = [
            self.train[role].map(normalization.fold_text).to_numpy() for role in ROLES[self.kind]
        ]
        label_counts = self.train.label.groupby(inputs).nunique()
        if conflicts := label_counts.index[label_counts > 1].tolist():
            lines.append(f"{len(conflicts)} training examples have two labels, as {conflicts[0]}.")
        training_keys = set(normalization.get_example_keys(self.train))
        for name in ("val", "test"):
            keys = normalization.get_example_keys(self.splits[name])
            if shared_count := sum(key in training_keys for key in keys):
                lines.append(
                    f"{shared_count} examples of {name} are also in train, in either order."
                )
        return "\n".join(lines)


def load_dataset(
    source: Source, settings: DataSettings, data_dir: str | os.PathLike[str] | None = None
) -> Dataset:
    """Reads the splits that exist, and takes the others from the training examples.

    Word pairs with one label or with none get sampled negatives.

    Args:
        source: A benchmark's name, a file, a directory of split files, or examples in memory.
        settings: How to read and split.
        data_dir: The root directory of the benchmarks.

    Raises:
        UserError: The source is missing, invalid, ambiguous or too small.
    """
    if isinstance(source, str) and source in benchmarks.BENCHMARKS:
        return _load_benchmark(source, settings, data_dir)
    legacy = settings.reader_version == legacy_reading.VERSION
    splits = _read_own_splits(source, settings, legacy)
    schema = splits["train"].attrs["schema"]
    has_named_columns = schema.has_header or any(settings.columns.values())
    role_columns = schema.get_role_columns() if has_named_columns else {}

    splits, known_labels = _canonicalize_splits(splits, legacy)
    train = splits["train"]
    if not legacy:
        label_checks.check_not_ratings(train, role_columns.get("label", ""))
    needs_negatives = _has_only_links(train, known_labels)
    label_checks.check_label_count(train, minimum=1 if needs_negatives else 2)
    if not schema.has_header:
        label_checks.check_headerless_labels(train, bool(settings.label_column))

    get_keys = _get_key_function(settings.reader_version, None)
    splits = _add_missing_splits(splits, settings, _HELD_OUT_FRACTION, get_keys)
    if needs_negatives:
        splits = _add_negatives(splits, settings)
        known_labels = labels.sort_labels(set(splits["train"].label))
    validation = labels.match_known_labels(splits["val"], known_labels)
    none_names = legacy_reading.NONE_NAMES if legacy else labels.NONE_NAMES
    none_label = labels.find_none_label(known_labels, settings.none_label, none_names)
    return Dataset(
        splits["train"],
        validation[validation.label.isin(known_labels)],  # losses need a label id
        labels.match_known_labels(splits["test"], known_labels),
        known_labels,
        none_label,
        # Reader version 1 counted the no-relation label like any other.
        classification.choose_default_metric(known_labels, None if legacy else none_label),
        columns=role_columns,
        has_sampled_negatives=needs_negatives,
        reader_version=settings.reader_version,
    )


def _get_kind(examples: pd.DataFrame) -> Kind:
    return "pairs" if "x" in examples and "y" in examples else "sentences"


def _get_key_function(reader_version: int, benchmark: str | None) -> splitting.KeyFunction:
    if benchmark or reader_version == legacy_reading.VERSION:
        return legacy_reading.get_example_keys
    return normalization.get_example_keys


def _load_benchmark(
    name: str, settings: DataSettings, data_dir: str | os.PathLike[str] | None
) -> Dataset:
    benchmark = benchmarks.BENCHMARKS[name]
    options = ReadOptions(labeled=True, legacy=True)
    paths = benchmarks.fetch_benchmark(name, data_dir, settings.reader_version)
    splits = {split: reading.read_examples(path, options) for split, path in paths.items()}
    if benchmark.training_benchmarks:
        others = [
            _load_benchmark(other, settings, data_dir) for other in benchmark.training_benchmarks
        ]
        for split in ("train", "val"):
            splits[split] = pd.concat([other.splits[split] for other in others])
    splits, known_labels = _canonicalize_splits(splits, legacy=True)
    get_keys = _get_key_function(settings.reader_version, name)
    splits = _add_missing_splits(splits, settings, benchmark.val_fraction, get_keys)
    return Dataset(
        splits["train"],
        splits["val"],
        splits["test"],
        known_labels,
        labels.find_none_label(known_labels, settings.none_label),
        benchmark.metric,
        name,
        reader_version=settings.reader_version,
    )


def _find_own_sources(source: Source, legacy: bool) -> Mapping[str, Source]:
    if not isinstance(source, str | os.PathLike):
        return {"train": source}
    path = Path(source).expanduser()
    if not path.exists():
        raise UserError(
            f"The data set {source} is not a file, a directory or one of "
            f"{', '.join(benchmarks.BENCHMARKS)}. Check --dataset."
        )
    return split_files.find_split_files(path, legacy) if path.is_dir() else {"train": path}


def _read_own_splits(source: Source, settings: DataSettings, legacy: bool) -> _Splits:
    options = ReadOptions(
        labeled=True,
        columns=settings.columns,
        encoding=settings.encoding,
        skip_invalid_rows=settings.skip_invalid_rows,
        accept_links=not legacy,
        legacy=legacy,
    )
    split_sources = dict(_find_own_sources(source, legacy))
    train = reading.read_examples(split_sources.pop("train"), options)
    options = dataclasses.replace(options, kind=_get_kind(train), accept_links="label" not in train)
    if not legacy:  # the other files are read as `evaluate` would read them
        schema = train.attrs["schema"]
        options = dataclasses.replace(
            options,
            stored_columns=schema.get_role_columns() if schema.has_header else {},
        )
    splits = {"train": train}
    for split, split_source in split_sources.items():
        splits[split] = reading.read_examples(split_source, options)
    if "label" not in train:
        log.info("The training pairs have no labels, so each is labeled %s.", LINK_LABEL)
    return {
        split: examples if "label" in examples else examples.assign(label=LINK_LABEL)
        for split, examples in splits.items()
    }


def _canonicalize_splits(splits: _Splits, legacy: bool) -> tuple[_Splits, tuple[str, ...]]:
    """Respells every label as in training, and returns the training labels in order."""
    get_key = legacy_reading.get_label_key if legacy else labels.get_label_key
    spellings = labels.build_canonical_labels(splits["train"].label, get_key)
    canonical_splits = {
        split: examples.assign(label=labels.canonicalize_labels(examples.label, spellings, get_key))
        for split, examples in splits.items()
    }
    if legacy:
        return canonical_splits, tuple(sorted(spellings.values()))
    return canonical_splits, labels.sort_labels(spellings.values())


def _has_only_links(train: pd.DataFrame, known_labels: tuple[str, ...]) -> bool:
    has_one_relation = len(known_labels) == 1 and labels.find_none_label(known_labels) is None
    return has_one_relation and _get_kind(train) == "pairs"


def _add_missing_splits(
    splits: _Splits, settings: DataSettings, fraction: float, get_keys: splitting.KeyFunction
) -> _Splits:
    by_word = settings.split == "word"
    if by_word and _get_kind(splits["train"]) == "sentences":
        raise UserError("--split=word is for word pairs, but the examples are sentences.")
    split_function = splitting.split_by_word if by_word else splitting.split_examples
    rng = np.random.default_rng(settings.split_seed)
    splits = dict(splits)
    for split in ("test", "val"):
        if split in splits:
            continue
        splits["train"], splits[split] = split_function(splits["train"], fraction, rng, get_keys)
        if splits[split].empty:
            raise UserError(
                f"Found too few different examples in {sources.get_table_name(splits['train'])} "
                "to hold out validation and test sets. Add more of each label."
            )
    return splits


def _add_negatives(splits: _Splits, settings: DataSettings) -> _Splits:
    """Adds about one unrelated pair for each link, to every split that has links only."""
    link_label = splits["train"].label.iloc[0]
    all_pairs = pd.concat(splits.values())
    is_directed = relation_matching.find_relation_by_name(link_label) not in wordnet.SYMMETRIC
    sampler = NegativeSampler(
        all_pairs[all_pairs.label == link_label],
        all_pairs,
        is_directed,
        np.random.default_rng(settings.split_seed),
    )
    # A validation or test file with real negatives determines their label.
    negative_label = labels.find_none_label(all_pairs.label.unique()) or SAMPLED_LABEL
    completed = dict(splits)
    for split in ("test", "val", "train"):
        links = splits[split]
        if (links.label != link_label).any():
            continue
        y_terms = links.y if settings.split == "word" else all_pairs.y
        negatives = sampler.sample_pairs(links.x, y_terms, len(links)).assign(label=negative_label)
        negatives.index = pd.Index([0] * len(negatives), dtype=int)  # they have no line
        completed[split] = pd.concat([links, negatives])
        completed[split].attrs = links.attrs
    if (completed["train"].label == link_label).all():
        raise UserError(
            f"All terms in {sources.get_table_name(splits['train'])} are linked, so no unrelated "
            f"pair can be sampled. Add pairs with the label {SAMPLED_LABEL}."
        )
    return completed
