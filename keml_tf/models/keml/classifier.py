"""A trained KEML run as one classifier: LKB-BERT, then the Relation Learner."""

import numpy as np
import pandas as pd
import tensorflow as tf

from keml_tf.common import files
from keml_tf.config import KemlSettings
from keml_tf.data.model_files import ModelFiles
from keml_tf.models import preprocessing
from keml_tf.models.bert import weights
from keml_tf.models.interfaces import Classifier, Inference, ServingFunction
from keml_tf.models.keml import lkb_bert
from keml_tf.models.keml.relation_learner import build_relation_learner
from keml_tf.runs.manifest import Run
from keml_tf.runtime import weight_files
from keml_tf.runtime.batched_inference import BatchedInference

PROTOTYPES = "embed/prototypes.safetensors"
LEARNER_WEIGHTS = "finetune/weights.safetensors"


def read_prototypes(run: Run[KemlSettings]) -> np.ndarray:
    """Reads the relation prototypes that the `embed` stage stored."""
    return files.read_arrays(run.directory / PROTOTYPES)["prototypes"]


class TrainedEncoder:
    """The LKB-BERT of a run whose `encoder` stage is finished."""

    def __init__(self, run: Run[KemlSettings]) -> None:
        bert = ModelFiles(run.directory / "encoder")
        self.preprocessor = preprocessing.build_preprocessor(run.settings, bert)
        backbone = weights.load_encoder(bert, run.settings.precision)
        heads_path = bert.directory / lkb_bert.HEADS
        self.model = lkb_bert.load_lkb_bert(backbone, run.settings, len(run.labels), heads_path)
        self._inference = BatchedInference(self.model)

    def encode_pairs(self, pairs: pd.DataFrame) -> lkb_bert.LkbBertOutput:
        """Returns the model's outputs as arrays."""
        return self.preprocessor.tokenize_examples(pairs).run_inference(self._inference)


class TrainedLearner:
    """The Relation Learner of a run whose `finetune` stage is finished."""

    def __init__(self, run: Run[KemlSettings]) -> None:
        self.model = build_relation_learner(run.settings, read_prototypes(run), len(run.labels))
        named_weights = self.model.get_named_weights()
        weight_files.load_weights(named_weights, run.directory / LEARNER_WEIGHTS)
        self._inference = BatchedInference(
            lambda concepts: self.model.apply_parameters(named_weights, concepts)
        )

    def classify_concepts(self, concepts: np.ndarray) -> Inference:
        """Classifies concept vectors [pairs, 2, d]."""
        example_indices = np.arange(len(concepts))
        logits, hidden = self._inference(lambda indices: concepts[indices], example_indices)
        return Inference(logits, concepts, hidden)


class PairClassifier(Classifier):
    def __init__(self, run: Run[KemlSettings]) -> None:
        self._encoder = TrainedEncoder(run)
        self._learner = TrainedLearner(run)

    def infer(self, examples: pd.DataFrame) -> Inference:
        return self._learner.classify_concepts(self._encoder.encode_pairs(examples)["concepts"])

    def build_serving_function(self) -> ServingFunction:
        preprocessor = self._encoder.preprocessor
        encoder, learner = self._encoder.model, self._learner.model

        def compute_logits(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
            return learner(encoder(preprocessor.build_batch_in_graph(x, y))["concepts"])

        trackables = [preprocessor.tokenizer, *encoder.weights, *learner.weights]
        return ServingFunction(compute_logits, trackables)
