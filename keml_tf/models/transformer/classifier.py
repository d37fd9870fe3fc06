"""A fine-tuned transformer as a classifier of pairs or of sentences."""

import dataclasses

import pandas as pd
import tensorflow as tf

from keml_tf.config import TransformerSettings
from keml_tf.data import adapters
from keml_tf.models import preprocessing
from keml_tf.models.bert import weights
from keml_tf.models.bert.term_classifier import TermClassifier
from keml_tf.models.interfaces import Classifier, Inference, ServingFunction
from keml_tf.models.transformer import both_orders
from keml_tf.runs.manifest import Run
from keml_tf.runtime import weight_files
from keml_tf.runtime.batched_inference import BatchedInference

HEAD = "finetune/head.safetensors"


class TransformerClassifier(Classifier):
    def __init__(self, run: Run[TransformerSettings]) -> None:
        bert = adapters.open_model(run.directory / "finetune")
        self._preprocessor = preprocessing.build_preprocessor(run.settings, bert)
        encoder = weights.load_encoder(bert, run.settings.precision)
        self._model = TermClassifier(encoder, len(run.labels))
        weight_files.load_weights(self._model.get_head_weights(), run.directory / HEAD)
        self._inference = BatchedInference(self._model)
        self._reverse_head = None
        if run.stages["finetune"].get("reverse_share"):
            self._reverse_head = both_orders.load_reverse_head(run.directory / both_orders.FILE)

    def infer(self, examples: pd.DataFrame) -> Inference:
        forward = self.embed(examples)
        if self._reverse_head is None:
            return forward
        indices = self._reverse_head.select_uncertain(forward.logits).numpy()
        if not len(indices):
            return forward
        backward = self.embed(both_orders.reverse_pairs(examples.iloc[indices]))
        logits = self._reverse_head.blend_logits(forward.logits, indices, backward.terms)
        return dataclasses.replace(forward, logits=logits.numpy())

    def embed(self, examples: pd.DataFrame) -> Inference:
        tokenized = self._preprocessor.tokenize_examples(examples)
        terms, logits = tokenized.run_inference(self._inference)
        return Inference(logits, terms, terms.reshape(len(terms), -1))

    def build_serving_function(self) -> ServingFunction:
        build_batch, reverse_head = self._preprocessor.build_batch_in_graph, self._reverse_head

        def compute_logits(*columns: tf.Tensor) -> tf.Tensor:
            logits = self._model(build_batch(*columns)).logits
            if reverse_head is None:
                return logits
            indices = reverse_head.select_uncertain(logits)

            def blend_logits() -> tf.Tensor:
                x, y = (tf.gather(column, indices) for column in columns)
                reversed_terms = self._model(build_batch(y, x)).terms
                return reverse_head.blend_logits(logits, indices, reversed_terms)

            return tf.cond(tf.size(indices) > 0, blend_logits, lambda: logits)

        trackables = [self._preprocessor.tokenizer, *self._model.weights]
        return ServingFunction(compute_logits, trackables)
