"""Attributes a score to the word windows that produced it, as in the paper's Table 6."""

import pandas as pd
import tensorflow as tf

from keml_tf.models.crcnn.network import CrCnnOutput

TRIGRAMS_PER_LABEL = 5


def compute_contributions(output: CrCnnOutput, class_vectors: tf.Tensor) -> tf.Tensor:
    """Returns what each word's window adds to its sentence's score for `class_vectors` [n, u]."""
    sentence_count = tf.shape(class_vectors)[0]
    word_indices = _find_segment_argmax(output.activations, output.sentence_ids, sentence_count)
    unit_contributions = output.sentence_vectors * class_vectors
    word_count = tf.size(output.sentence_ids)
    return tf.math.unsorted_segment_sum(unit_contributions, word_indices, word_count)


def find_strongest_windows(
    output: CrCnnOutput, class_vectors: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns, for each sentence, the centre of the window that adds most, and its contribution."""
    contributions = compute_contributions(output, class_vectors)
    sentence_ids, sentence_count = output.sentence_ids, tf.shape(class_vectors)[0]
    word_indices = _find_segment_argmax(contributions[:, None], sentence_ids, sentence_count)[:, 0]
    all_indices = tf.range(tf.size(sentence_ids))
    starts = tf.math.unsorted_segment_min(all_indices, sentence_ids, sentence_count)
    return word_indices - starts, tf.gather(contributions, word_indices)


def format_trigram(words: list[str], entities: list[int], centre: int, window: int) -> str:
    """Returns the words of a window, with the entities written as e1 and e2."""
    e1_positions, e2_positions = range(*entities[:2]), range(*entities[2:])
    tokens = []
    start, end = max(0, centre - window // 2), min(len(words), centre + (window + 1) // 2)
    for position in range(start, end):
        if position in e1_positions:
            tokens.append("e1")
        elif position in e2_positions:
            tokens.append("e2")
        else:
            tokens.append(words[position])
    return " ".join(tokens)


def build_trigram_table(predictions: pd.DataFrame) -> pd.DataFrame:
    """Returns each label's windows that contributed most to correctly classified examples."""
    correct = predictions[(predictions.gold == predictions.label) & predictions.trigram.notna()]
    totals = correct.groupby(["label", "trigram"], as_index=False).agg(
        contribution=("contribution", "sum"), sentences=("contribution", "size")
    )
    ranked = totals.sort_values(["label", "contribution"], ascending=[True, False]).round(2)
    return ranked.groupby("label").head(TRIGRAMS_PER_LABEL)


def _find_segment_argmax(
    values: tf.Tensor, sentence_ids: tf.Tensor, sentence_count: tf.Tensor
) -> tf.Tensor:
    """Returns [n, u]: the first word with each sentence's maximum of `values` [t, u]."""
    word_count = tf.size(sentence_ids)
    maxima = tf.math.unsorted_segment_max(values, sentence_ids, sentence_count)
    is_maximum = values == tf.gather(maxima, tf.maximum(sentence_ids, 0))
    candidates = tf.where(is_maximum, tf.range(word_count)[:, None], word_count)
    return tf.math.unsorted_segment_min(candidates, sentence_ids, sentence_count)
