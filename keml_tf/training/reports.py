"""A finished run in TensorBoard: scores, hyperparameters, the confusion matrix, the projector."""

import dataclasses
import io
import textwrap
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow as tf

from keml_tf.common import files
from keml_tf.data.columns import ROLES
from keml_tf.evaluation import confusion_matrix
from keml_tf.evaluation.results import Evaluation
from keml_tf.runs.manifest import Run
from keml_tf.training.summaries import SummaryWriter

MAX_PROJECTED_EXAMPLES = 2000


def write_final_report(
    run: Run, evaluations: Mapping[str, Evaluation], test_vectors: np.ndarray
) -> None:
    """Writes the summaries of the `evaluate` stage, given the evaluation of each split."""
    from tensorboard.plugins.hparams import api as hparams  # prediction must not wait for it

    test = evaluations["test"]
    hyperparameters = {"model": run.settings.model, "metric": run.metric}
    hyperparameters = dataclasses.asdict(run.settings) | hyperparameters
    with SummaryWriter(run.tensorboard, "evaluate") as summaries, summaries.writer.as_default(0):
        f1_scores = {f"{split}_f1": evaluation.f1 for split, evaluation in evaluations.items()}
        summaries.write_scalars(f1_scores, step=0)
        # Without a trial id, TensorBoard would average all runs that have equal settings.
        hparams.hparams(hyperparameters, trial_id=str(run.directory))
        # TensorBoard renders Markdown, so users' terms go into an indented block, which is literal.
        report = "\n".join(str(test).splitlines())
        tf.summary.text("evaluate/report", textwrap.indent(report, "    "))
        image = _render_confusion_matrix(test.predictions)
        tf.summary.image("evaluate/confusion_matrix", image[None])
    examples = test.predictions[[*ROLES[run.kind], "gold", "label"]]
    _write_projector_files(
        run.tensorboard / "evaluate",
        examples.head(MAX_PROJECTED_EXAMPLES),
        test_vectors[:MAX_PROJECTED_EXAMPLES],
    )


def _render_confusion_matrix(predictions: pd.DataFrame) -> tf.Tensor:
    from matplotlib.figure import Figure  # slow to import

    side_inches = 3 + 0.4 * len(confusion_matrix.select_drawn_labels(predictions))
    figure = Figure(figsize=(side_inches, side_inches), layout="constrained")
    axes = figure.add_subplot(title="Test set, shaded by fraction of the row")
    confusion_matrix.draw_confusion_matrix(axes, predictions)
    png = io.BytesIO()
    with warnings.catch_warnings():
        # The bundled font lacks many scripts; the text report has every label.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(png, format="png", dpi=110)
    return tf.image.decode_png(png.getvalue())


def _write_projector_files(directory: Path, examples: pd.DataFrame, vectors: np.ndarray) -> None:
    from tensorboard.plugins import projector  # prediction must not wait for it

    rows = [list(examples.columns), *examples.to_numpy().tolist()]
    lines = ("\t".join(" ".join(cell.split()) for cell in row) + "\n" for row in rows)
    files.write_text(directory / "examples.tsv", "".join(lines))
    np.savetxt(directory / "vectors.tsv", vectors, "%.4f", "\t")
    config = projector.ProjectorConfig()
    config.embeddings.add(
        tensor_name="relation vectors", tensor_path="vectors.tsv", metadata_path="examples.tsv"
    )
    projector.visualize_embeddings(str(directory), config)
