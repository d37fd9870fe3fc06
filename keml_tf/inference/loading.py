"""Loads a run's classifier."""

import concurrent.futures
import sys

from keml_tf.common import tensorflow_import
from keml_tf.errors import UserError
from keml_tf.models.interfaces import Classifier
from keml_tf.runs import learned_examples
from keml_tf.runs.manifest import Run

# The files of prediction stages that hold data of the user's examples, and no weights.
_TRAINING_ONLY_FILES = (
    "embed/vectors.safetensors",
    "finetune/validation.safetensors",
    f"encoder/{learned_examples.FILE}",
    f"finetune/{learned_examples.FILE}",
)


def list_prediction_files(run: Run) -> dict[str, list[str]]:
    """Returns the paths in the run that prediction reads, by stage."""
    return {
        stage: [name for name in record["files"] if name not in _TRAINING_ONLY_FILES]
        for stage, record in run.stages.items()
        if stage in run.settings.prediction_stages
    }


def verify_prediction_files(run: Run) -> None:
    """Raises `UserError` unless each file that prediction reads matches its checksum."""
    for stage, names in list_prediction_files(run).items():
        for name in names:
            run.verify_stage_file(stage, name)


def load_classifier(run: Run) -> Classifier:
    """Verifies the run's files while TensorFlow is imported, then loads its weights."""
    with concurrent.futures.ThreadPoolExecutor(max_workers=1) as executor:
        verification = executor.submit(verify_prediction_files, run)
        tensorflow_import.import_tensorflow()
        from keml_tf.models.registry import MODEL_FAMILIES

        verification.result()
    return MODEL_FAMILIES[run.settings.model].load_classifier(run)


def require_unforked_process() -> None:
    """Raises `UserError` in a forked child, where TensorFlow waits for threads that it lacks."""
    if "tensorflow" not in sys.modules:
        return
    from keml_tf.runtime import devices

    if devices.is_forked_after_initialization():
        raise UserError(
            "This process was forked after TensorFlow had started, so prediction would hang. "
            'Start it with multiprocessing.get_context("spawn"), or load the model after forking.'
        )
