"""Saves and restores the state of an unfinished training task.

A checkpoint addresses variables by their attribute paths from the model and `TrainingState`, and
list entries by the order of `trainable_weights`. Stored runs depend on both.
"""

from pathlib import Path

import tensorflow as tf

from keml_tf.errors import UserError
from keml_tf.training.task import TrainingTask


class TrainingState(tf.Module):
    """All that a checkpoint holds besides the model and its optimizer."""

    def __init__(self, task: TrainingTask, averaged_weights: list[tf.Variable]) -> None:
        self.step = tf.Variable(0, dtype=tf.int64)
        self.best_f1 = tf.Variable(-1.0, dtype=tf.float64)
        self.best_epoch = tf.Variable(0)
        kept_weights = task.model.trainable_weights if task.keep_best else []
        self.best = [tf.Variable(weight) for weight in kept_weights]
        self.average = averaged_weights


class Checkpoints:
    """The latest checkpoint of a task, in `directory`."""

    def __init__(self, task: TrainingTask, state: TrainingState, directory: Path) -> None:
        self._state = state
        checkpoint = tf.train.Checkpoint(model=task.model, optimizer=task.optimizer, state=state)
        _ = checkpoint.save_counter  # created on first use, which all workers must do together
        self._manager = tf.train.CheckpointManager(checkpoint, directory, max_to_keep=1)

    def save_step(self, step: int) -> None:
        """Replaces the checkpoint by one of the state after `step`."""
        self._state.step.assign(step)
        self._manager.save(step)

    def restore_latest(self) -> int:
        """Restores every variable, and returns the number of finished steps; 0 for a new task."""
        path = self._manager.latest_checkpoint
        if not path:
            return 0
        remedy = f"Delete the directory {self._manager.directory} to start the stage again."
        try:
            status = self._manager.checkpoint.restore(path).expect_partial()
            status.assert_existing_objects_matched()
        except (AssertionError, ValueError) as error:
            raise UserError(f"The checkpoint {path} does not match the model. {remedy}") from error
        except (tf.errors.OpError, IndexError, RuntimeError) as error:
            raise UserError(f"The checkpoint {path} is damaged. {remedy}") from error
        return int(self._state.step.numpy())
