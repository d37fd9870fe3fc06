"""A trained CR-CNN run as a classifier that explains its predictions."""

import json

import numpy as np
import pandas as pd
import tensorflow as tf

from keml_tf.config import CrcnnSettings
from keml_tf.models.crcnn import sentence_batches, trigram_tracing, word_vectors
from keml_tf.models.crcnn.network import build_crcnn
from keml_tf.models.crcnn.sentence_batches import SentenceBatch, TokenizedSentences
from keml_tf.models.interfaces import Classifier, Inference, ServingFunction
from keml_tf.runs.manifest import Run
from keml_tf.runtime import weight_files
from keml_tf.runtime.batched_inference import BatchedInference

WEIGHTS = "finetune/weights.safetensors"
TUNED_WORDS = "finetune/tuned_words.json"


class SentenceClassifier(Classifier):
    def __init__(self, run: Run[CrcnnSettings]) -> None:
        self._settings = run.settings
        self._vectors = word_vectors.load_word_vectors(run)
        self._tuned_words = json.loads((run.directory / TUNED_WORDS).read_bytes())
        self.model = build_crcnn(
            run.settings, run.labels, run.none_label, self._vectors.size, len(self._tuned_words)
        )
        weight_files.load_weights(self.model.get_named_weights(), run.directory / WEIGHTS)
        self._inference = BatchedInference(self._score_and_trace)

    def infer(self, examples: pd.DataFrame) -> Inference:
        sentences = TokenizedSentences(examples.text.tolist(), self._settings, self._vectors)
        sentences.set_tuned_words(self._tuned_words)
        example_indices = np.arange(len(examples))
        scores, terms, sentence_vectors, centres, contributions = self._inference(
            sentences.build_batch, example_indices, sentences.lengths
        )
        is_explained = scores.argmax(axis=1) != self.model.other_class  # it has no score to trace
        words = sentences.vocabulary[sentences.get_word_ids(example_indices)].tolist()
        ends, entities = np.cumsum(sentences.lengths), sentences.entities.tolist()
        trigrams: list[str | None] = [None] * len(examples)
        for index in example_indices[is_explained]:
            sentence_words = words[ends[index] - sentences.lengths[index] : ends[index]]
            trigrams[index] = trigram_tracing.format_trigram(
                sentence_words, entities[index], centres[index], self._settings.window
            )
        contributions = np.where(is_explained, contributions.astype(float).round(4), np.nan)
        explanations = {"trigram": trigrams, "contribution": contributions}
        return Inference(scores, terms, sentence_vectors, explanations)

    def build_serving_function(self) -> ServingFunction:
        look_up_vectors, trackables = self._vectors.build_graph_lookup()
        tuned_index = word_vectors.build_word_index(self._tuned_words or [""])

        def compute_logits(text: tf.Tensor) -> tf.Tensor:
            words, lengths, entities = sentence_batches.split_sentences(text, self._settings)
            batch = SentenceBatch(look_up_vectors(words), tuned_index[words], lengths, entities)
            return self.model(batch)

        return ServingFunction(compute_logits, [*trackables, tuned_index, *self.model.weights])

    def _score_and_trace(self, batch: SentenceBatch) -> tuple[tf.Tensor, ...]:
        output = self.model.compute_outputs(batch)
        label_ids = tf.argmax(output.scores, axis=1)
        class_vectors = tf.gather(tf.transpose(self.model.get_class_matrix()), label_ids)
        vectors = self.model.embed_words(batch)
        entity_vectors = [
            tf.math.unsorted_segment_mean(
                vectors, tf.where(distances == 0, output.sentence_ids, -1), tf.size(label_ids)
            )
            for distances in tf.unstack(output.distances, 2, axis=1)
        ]
        centres, contributions = trigram_tracing.find_strongest_windows(output, class_vectors)
        terms = tf.stack(entity_vectors, axis=1)
        return output.scores, terms, output.sentence_vectors, centres, contributions
