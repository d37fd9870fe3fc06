"""Reads the examples that a trained model is given."""

import dataclasses
from collections.abc import Iterator
from typing import TypedDict

import numpy as np
import pandas as pd

from keml_tf.config import keywords
from keml_tf.data import labels, reading, sentences
from keml_tf.data.read_options import ReadOptions
from keml_tf.data.sources import Source
from keml_tf.evaluation import prediction_table
from keml_tf.metrics import classification
from keml_tf.runs import pretrained
from keml_tf.runs.manifest import Run

_COLUMN_SUFFIX = "_column"


class InputOptions(TypedDict, total=False):
    """The keywords by which each method of `Predictor` reads its examples.

    Attributes:
        x_column: The header or 1-based number of the first term's column.
        y_column: The same for the second term.
        text_column: The same for the sentence.
        label_column: The same for the gold label.
        encoding: The encoding of a text file, if it is not UTF-8.
        skip_invalid_rows: Whether to log invalid rows and continue, instead of raising an error.
    """

    x_column: str | int
    y_column: str | int
    text_column: str | int
    label_column: str | int
    encoding: str
    skip_invalid_rows: bool


def read_labeled_examples(run: Run, source: Source, options: InputOptions) -> pd.DataFrame:
    """Returns all examples, with their labels in the run's spelling unless it is bundled.

    Raises:
        UserError: The source is invalid, or has none of the run's labels.
    """
    examples = reading.read_examples(source, _build_read_options(run, options, labeled=True))
    if pretrained.is_bundled(run):
        spellings = labels.build_canonical_labels(examples.label)
        return examples.assign(label=labels.canonicalize_labels(examples.label, spellings))
    return labels.match_known_labels(examples, run.labels)


def read_chunks(
    run: Run, source: Source, options: InputOptions, shard: str | None = None
) -> Iterator[pd.DataFrame]:
    """Yields the model's inputs in chunks: a row for each pair of terms or of entities."""
    chunks = reading.read_example_chunks(source, _build_read_options(run, options, labeled=False))
    if shard is not None:
        chunks = prediction_table.select_shard(chunks, shard)
    for chunk in chunks:
        if run.kind == "pairs":
            yield chunk
        else:
            yield from split_into_chunks(_expand_entity_pairs(run, chunk))


def read_embedding_chunks(
    run: Run, source: Source, options: InputOptions
) -> Iterator[pd.DataFrame]:
    """Like `read_chunks`, but also accepts single terms, each of which is paired with itself."""
    if run.kind != "pairs":
        yield from read_chunks(run, source, options)
        return
    read_options = _build_read_options(run, options, labeled=False)
    read_options = dataclasses.replace(read_options, accept_terms=True)
    for chunk in reading.read_example_chunks(source, read_options):
        yield chunk if "x" in chunk and "y" in chunk else chunk.assign(x=chunk.term, y=chunk.term)


def split_into_chunks(examples: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yields `examples` in tables of at most `reading.ROWS_PER_CHUNK` rows."""
    for start in range(0, len(examples), reading.ROWS_PER_CHUNK):
        yield examples.iloc[start : start + reading.ROWS_PER_CHUNK]


def _build_read_options(run: Run, options: InputOptions, labeled: bool) -> ReadOptions:
    keywords.require_known_keywords(options, InputOptions.__optional_keys__)
    columns = {
        name.removesuffix(_COLUMN_SUFFIX): str(value)
        for name, value in options.items()
        if name.endswith(_COLUMN_SUFFIX)
    }
    return ReadOptions(
        kind=run.kind,
        labeled=labeled,
        columns=columns,
        # Runs of formats 1 to 4 have only the names that the user gave.
        stored_columns=run.column_names or run.settings.columns,
        stored_labels=run.labels,
        encoding=options.get("encoding", ""),
        skip_invalid_rows=options.get("skip_invalid_rows", False),
    )


def _expand_entity_pairs(run: Run, chunk: pd.DataFrame) -> pd.DataFrame:
    """Returns a row for each pair of entities in each sentence, indexed by the sentence's line."""
    # Labels such as Cause-Effect(e2,e1) already cover the other order of a pair.
    both_orders = not classification.has_directions(run.labels)
    pairs_by_row = [list(sentences.iterate_entity_pairs(text, both_orders)) for text in chunk.text]
    pair_counts = [len(pairs) for pairs in pairs_by_row]
    rows = chunk.iloc[np.repeat(np.arange(len(chunk)), pair_counts)]
    entities = pd.DataFrame([pair for pairs in pairs_by_row for pair in pairs], index=rows.index)
    rows = rows.assign(text=entities.pop("text").to_numpy())
    return prediction_table.join_columns(rows, entities)
