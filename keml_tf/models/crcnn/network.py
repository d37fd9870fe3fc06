"""CR-CNN's network: embeddings, a convolution with max pooling, and class embeddings.

Shapes: n sentences with t words in all, k the window, u convolutional units.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf
import tf_keras

from keml_tf.config import CrcnnSettings
from keml_tf.models.crcnn.sentence_batches import SentenceBatch
from keml_tf.runtime import seeding
from keml_tf.runtime.dropout import StatelessDropout


class CrCnnOutput(NamedTuple):
    scores: tf.Tensor  # [n, classes]; a class without an embedding scores 0
    sentence_vectors: tf.Tensor  # [n, u]: the paper's r_x
    activations: tf.Tensor  # [t, u]: W1·z_n, whose maximum over a sentence gives r_x
    sentence_ids: tf.Tensor  # [t]: each word's sentence, or -1 for padding after the last
    distances: tf.Tensor  # [t, 2]: to e1 and to e2; 0 anywhere within the entity


@tf_keras.saving.register_keras_serializable("keml_tf")
class CrCnn(tf_keras.Model):
    """The Classification by Ranking CNN (dos Santos, Xiang and Zhou, ACL 2015).

    The input is a dictionary of `vectors` [batch, length, word_size], the padded word vectors;
    `lengths` [batch]; and `entities` [batch, 4], the start and exclusive end of e1 and then of e2.
    With a `tuned_word_count`, `tuned_ids` [batch, length] selects rows of `word_table` that replace
    those vectors, or is -1. The output is the class scores [batch, class_count].

    Args:
        class_count: The number of classes.
        word_size: d^w, the size of a word vector.
        other_class: The index of the artificial class. It has no embedding and scores 0, so it is
            predicted exactly when all other scores are negative.
        units: d^c, the number of convolutional units.
        window: k, the number of words in a window.
        position_size: d^wpe, the size of each entity's position embedding; 0 for none.
        max_distance: Greater distances to an entity are clipped to this.
        tuned_word_count: The number of rows of the trainable `word_table`, which starts as zeros.
        word_dropout: The dropout rate on the word vectors.
        dropout: The dropout rate on the sentence vector.
        seed: An integer or a NumPy generator for the initial weights.
        **kwargs: Passed to `tf_keras.Model`.

    Example:
        >>> inputs = {
        ...     "vectors": tf.ones([1, 6, 8]),
        ...     "lengths": tf.constant([5]),
        ...     "entities": tf.constant([[0, 1, 3, 5]]),
        ... }
        >>> CrCnn(class_count=3, word_size=8, other_class=0)(inputs).shape
        TensorShape([1, 3])
    """

    def __init__(
        self,
        class_count: int,
        word_size: int,
        other_class: int | None = None,
        units: int = CrcnnSettings.units,
        window: int = CrcnnSettings.window,
        position_size: int = CrcnnSettings.position_size,
        max_distance: int = CrcnnSettings.farthest_position,
        tuned_word_count: int = 0,
        word_dropout: float = 0.0,
        dropout: float = 0.0,
        seed: seeding.Seed = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.class_count = class_count
        self.word_size = word_size
        self.other_class = other_class
        self.units = units
        self.window = window
        self.position_size = position_size
        self.max_distance = max_distance
        self.tuned_word_count = tuned_word_count
        self.seed = seeding.serialize_seed(seed)
        self.word_dropout = StatelessDropout(word_dropout, stream_index=0)
        self.sentence_dropout = StatelessDropout(dropout, stream_index=1)
        self._stored_names: list[str] = []
        rng = seeding.resolve_rng(seed)

        def create_weight(name: str, shape: list[int], fan_in: int = 0) -> tf.Variable:
            """Without `fan_in`, the weight starts as zeros."""
            self._stored_names.append(name)
            if not fan_in:
                return self.add_weight(name, shape, initializer="zeros")
            initializer = seeding.build_glorot_initializer(rng, fan_in, shape[1])
            return self.add_weight(name, shape, initializer=initializer)

        self.word_table = self.position_table = None
        if tuned_word_count:
            self.word_table = create_weight("words", [tuned_word_count, word_size])
        # W1 is two matrices, so that frozen word vectors need no gradient.
        word_input_size = window * word_size
        position_input_size = window * 2 * position_size
        input_size = word_input_size + position_input_size
        self.word_kernel = create_weight("word_kernel", [word_input_size, units], input_size)
        if position_size:
            position_shape = [2 * (2 * max_distance + 1), position_size]
            self.position_table = create_weight("positions", position_shape, fan_in=1)
            self.position_kernel = create_weight(
                "position_kernel", [position_input_size, units], input_size
            )
        self.bias = create_weight("bias", [units])
        embedded_count = class_count if other_class is None else class_count - 1
        self.class_embeddings = create_weight("classes", [units, embedded_count], units)

    def call(
        self, inputs: SentenceBatch | Mapping[str, tf.Tensor], training: bool = False
    ) -> tf.Tensor:
        batch = inputs if isinstance(inputs, SentenceBatch) else _remove_padding(inputs)
        return self.compute_outputs(batch, training).scores

    def compute_outputs(self, batch: SentenceBatch, training: bool = False) -> CrCnnOutput:
        """Returns the scores of concatenated sentences, with the intermediate values."""
        sentence_count = tf.size(batch.lengths)
        word_indices = tf.range(tf.size(batch.tuned_ids))
        ends = tf.cumsum(batch.lengths)
        # Padding is treated as part of the last sentence, until the maximum excludes it.
        nearest_ids = tf.searchsorted(ends, word_indices, side="right")
        nearest_ids = tf.minimum(nearest_ids, sentence_count - 1)
        sentence_ids = tf.where(word_indices < ends[-1], nearest_ids, -1)
        positions = (word_indices - tf.gather(ends - batch.lengths, nearest_ids))[:, None]
        entities = tf.gather(batch.entities, nearest_ids)
        nearest_positions = tf.minimum(
            tf.maximum(positions, entities[:, ::2]), entities[:, 1::2] - 1
        )
        distances = nearest_positions - positions

        offsets = tf.range(self.window) - self.window // 2
        window_positions = positions + offsets  # [t, k]
        lengths = tf.gather(batch.lengths, nearest_ids)[:, None]
        is_inside = (window_positions >= 0) & (window_positions < lengths)
        window_indices = tf.where(is_inside, word_indices[:, None] + offsets + 1, 0)

        def apply_convolution(embeddings: tf.Tensor, kernel: tf.Variable) -> tf.Tensor:
            padded = tf.pad(embeddings, [[1, 0], [0, 0]])  # row 0 is the padding token
            return tf.reshape(tf.gather(padded, window_indices), [-1, kernel.shape[0]]) @ kernel

        word_vectors = self.word_dropout(self.embed_words(batch), training=training)
        activations = apply_convolution(word_vectors, self.word_kernel)
        if self.position_table is not None:
            activations += apply_convolution(self._embed_positions(distances), self.position_kernel)
        # tanh is monotonic, so it can follow the maximum and run once for each sentence.
        maxima = tf.math.unsorted_segment_max(activations, sentence_ids, sentence_count)
        sentence_vectors = tf.tanh(maxima + self.bias)
        dropped = self.sentence_dropout(sentence_vectors, training=training)
        scores = dropped @ self.get_class_matrix()
        return CrCnnOutput(scores, sentence_vectors, activations, sentence_ids, distances)

    def embed_words(self, batch: SentenceBatch) -> tf.Tensor:
        """Returns each word's tuned vector if it has one, else its pretrained vector."""
        if self.word_table is None:
            return batch.vectors
        tuned_vectors = tf.gather(self.word_table, tf.maximum(batch.tuned_ids, 0))
        return tf.where(batch.tuned_ids[:, None] >= 0, tuned_vectors, batch.vectors)

    def get_class_matrix(self) -> tf.Tensor:
        """Returns the class embeddings [u, classes], with zeros for `other_class`."""
        if self.other_class is None:
            return self.class_embeddings
        before = self.class_embeddings[:, : self.other_class]
        after = self.class_embeddings[:, self.other_class :]
        return tf.concat([before, tf.zeros([self.units, 1], before.dtype), after], axis=1)

    def get_named_weights(self) -> dict[str, tf.Variable]:
        """Returns all variables under their stored names."""
        return dict(zip(self._stored_names, self.weights, strict=False))  # `fit` appends metrics

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "class_count": self.class_count,
            "word_size": self.word_size,
            "other_class": self.other_class,
            "units": self.units,
            "window": self.window,
            "position_size": self.position_size,
            "max_distance": self.max_distance,
            "tuned_word_count": self.tuned_word_count,
            "word_dropout": self.word_dropout.rate,
            "dropout": self.sentence_dropout.rate,
            "seed": self.seed,
        }

    def _embed_positions(self, distances: tf.Tensor) -> tf.Tensor:
        clipped = tf.clip_by_value(distances, -self.max_distance, self.max_distance)
        rows = clipped + tf.constant([self.max_distance, 3 * self.max_distance + 1])
        return tf.reshape(tf.gather(self.position_table, rows), [tf.shape(rows)[0], -1])


def build_crcnn(
    settings: CrcnnSettings,
    labels: Sequence[str],
    none_label: str | None,
    word_size: int,
    tuned_word_count: int = 0,
) -> CrCnn:
    """Returns the network of a run."""
    omits_other = settings.loss == "ranking" and not settings.other_embedding
    return CrCnn(
        len(labels),
        word_size,
        other_class=labels.index(none_label) if none_label and omits_other else None,
        units=settings.units,
        window=settings.window,
        position_size=settings.position_size,
        max_distance=settings.farthest_position,
        tuned_word_count=tuned_word_count,
        word_dropout=settings.word_dropout,
        dropout=settings.dropout,
        seed=seeding.create_rng(settings.seed, "crcnn"),
    )


def _remove_padding(inputs: Mapping[str, tf.Tensor]) -> SentenceBatch:
    vectors = inputs["vectors"]
    lengths = tf.reshape(tf.cast(inputs["lengths"], tf.int32), [-1])
    is_word = tf.sequence_mask(lengths, tf.shape(vectors)[1])
    tuned_ids = tf.cast(inputs.get("tuned_ids", tf.fill(tf.shape(is_word), -1)), tf.int32)
    return SentenceBatch(
        tf.boolean_mask(vectors, is_word),
        tf.boolean_mask(tuned_ids, is_word),
        lengths,
        tf.cast(inputs["entities"], tf.int32),
    )
