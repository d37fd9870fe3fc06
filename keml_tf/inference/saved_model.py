"""Writes a trained run as a SavedModel that needs only TensorFlow and tensorflow-text."""

from pathlib import Path

import tensorflow as tf

from keml_tf.common import files
from keml_tf.data.columns import ROLES
from keml_tf.models.interfaces import Classifier
from keml_tf.runs.manifest import Run
from keml_tf.runtime import error_translation


def write_saved_model(run: Run, classifier: Classifier, output_directory: Path) -> None:
    """Writes a module whose `predict` maps strings to a label, a score and all probabilities."""
    compute_logits, trackables = classifier.build_serving_function()
    input_signature = [tf.TensorSpec([None], tf.string, role) for role in ROLES[run.kind]]

    def predict(*strings: tf.Tensor) -> dict[str, tf.Tensor]:
        probabilities = tf.nn.softmax(compute_logits(*strings) / run.temperature)
        return {
            "label": tf.gather(run.labels, tf.argmax(probabilities, axis=1)),
            "score": tf.reduce_max(probabilities, axis=1),
            "probabilities": probabilities,
        }

    module = tf.Module()
    module.state = trackables
    module.labels = tf.Variable(run.labels, trainable=False)
    module.predict = tf.function(predict, input_signature=input_signature, autograph=False)
    with (
        files.write_atomically(output_directory) as temporary_path,
        error_translation.translate_resource_errors(temporary_path),
    ):
        tf.saved_model.save(module, str(temporary_path), signatures=module.predict)
