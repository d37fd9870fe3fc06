"""The table of model families, by the value of `--model`."""

from collections.abc import Mapping

from keml_tf.models.crcnn import stages as crcnn_stages
from keml_tf.models.crcnn.classifier import SentenceClassifier
from keml_tf.models.interfaces import ModelFamily
from keml_tf.models.keml import stages as keml_stages
from keml_tf.models.keml.classifier import PairClassifier
from keml_tf.models.transformer import stages as transformer_stages
from keml_tf.models.transformer.classifier import TransformerClassifier

_TRANSFORMER = ModelFamily(transformer_stages.STAGES, TransformerClassifier)

MODEL_FAMILIES: Mapping[str, ModelFamily] = {
    "keml": ModelFamily(keml_stages.STAGES, PairClassifier),
    "crcnn": ModelFamily(crcnn_stages.STAGES, SentenceClassifier),
    "template": _TRANSFORMER,
    "markers": _TRANSFORMER,
}
