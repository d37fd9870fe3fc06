"""The training loop that every stage of every model runs."""

import collections
import contextlib
import time
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from keml_tf.common import cluster
from keml_tf.common.progress import create_progress_bar, log
from keml_tf.config import RuntimeOptions
from keml_tf.errors import UserError
from keml_tf.metrics import classification
from keml_tf.runs.manifest import Run
from keml_tf.training.checkpoints import Checkpoints, TrainingState
from keml_tf.training.summaries import SummaryWriter
from keml_tf.training.task import TrainingTask
from keml_tf.training.train_step import TrainStep

CHECKPOINT_SECONDS = 120  # for each CHECKPOINT_WEIGHT_COUNT, as a large model is slow to save
CHECKPOINT_WEIGHT_COUNT = 100_000_000
POINTS_PER_CHART = 200
PROFILED_STEPS = slice(2, 7)  # after the first ones, which trace and compile


def train_task(
    task: TrainingTask, run: Run, options: RuntimeOptions, stage: str, phase: str = ""
) -> dict[str, float]:
    """Trains a task from its latest checkpoint, and leaves the final weights in its model.

    Args:
        task: The model, its schedule and its loss.
        run: Holds the seed, the checkpoints and the TensorBoard files.
        options: Gradient accumulation and profiling.
        stage: The name of the run's stage.
        phase: Distinguishes several tasks of one stage.

    Returns:
        The `epoch` that was kept and its `val_f1`; empty if the task has no validation.
    """
    return _Trainer(task, run, options, stage, phase).train()


class _Trainer:
    def __init__(
        self, task: TrainingTask, run: Run, options: RuntimeOptions, stage: str, phase: str
    ) -> None:
        self._task = task
        self._name = f"{stage} {phase}".strip()
        self._metric = run.metric
        self._weights = task.model.trainable_weights
        self._is_profiling = options.profile
        self._train_step = TrainStep(task, run.settings.seed, options.accumulation)
        self._state = TrainingState(task, self._train_step.averaged_weights)
        self._summaries = SummaryWriter(run.tensorboard, stage, phase)
        checkpoint_directory = run.get_checkpoint_directory(stage) / phase
        self._checkpoints = Checkpoints(task, self._state, checkpoint_directory)
        self._pending_metrics: dict[str, list[tf.Tensor]] = collections.defaultdict(list)
        self._step = 0

    def train(self) -> dict[str, float]:
        with self._summaries:
            self._step = self._checkpoints.restore_latest()
            if self._step:
                log.info("Resuming stage %s at step %d.", self._name, self._step)
            self._run_remaining_steps()
        if final_weights := self._state.best or self._state.average:
            _assign_weights(self._weights, final_weights)
        self._check_weights_are_finite()
        epoch, f1 = int(self._state.best_epoch.numpy()), float(self._state.best_f1.numpy())
        return {"epoch": epoch, "val_f1": f1} if epoch else {}

    def _run_remaining_steps(self) -> None:
        task, batches = self._task, self._task.schedule.batches
        last_steps = np.cumsum([len(epoch) for epoch in task.schedule.epochs]).tolist()
        epoch_by_last_step = {step: epoch for epoch, step in enumerate(last_steps, 1)}
        summary_interval = max(1, len(batches) // POINTS_PER_CHART)
        weight_count = sum(weight.shape.num_elements() for weight in task.model.weights)
        checkpoint_interval = CHECKPOINT_SECONDS * max(1, weight_count / CHECKPOINT_WEIGHT_COUNT)
        steps = range(self._step + 1, len(batches) + 1)
        profiled_steps = (steps[PROFILED_STEPS] or steps) if self._is_profiling else range(0)
        batch_sizes = [batch.size for batch in batches]
        finished_count = sum(batch_sizes[: self._step])
        checkpoint_time = time.monotonic()

        bar = create_progress_bar(self._name, sum(batch_sizes), task.progress_unit, finished_count)
        with bar:
            for step in steps:
                self._step = step
                with self._summaries.profile_step(step, profiled_steps):
                    metrics = self._train_step(batches[step - 1], step)
                    metrics |= task.compute_step_metrics(step)
                for name, value in metrics.items():
                    self._pending_metrics[name].append(value)
                bar.update(batch_sizes[step - 1])
                is_checkpoint_due = time.monotonic() - checkpoint_time >= checkpoint_interval
                if step % summary_interval == 0 or step in epoch_by_last_step or is_checkpoint_due:
                    bar.set_postfix(loss=self._write_metrics(), refresh=False)
                if step in epoch_by_last_step:
                    self._validate_epoch(epoch_by_last_step[step])
                if is_checkpoint_due and cluster.is_chief():
                    self._check_weights_are_finite()
                    self._checkpoints.save_step(step)
                    checkpoint_time = time.monotonic()

    def _write_metrics(self) -> float:
        """Writes the mean of each metric since the last call, and returns the mean loss."""
        means = {name: float(np.mean(values)) for name, values in self._pending_metrics.items()}
        self._pending_metrics.clear()
        if not np.isfinite(means["loss"]):
            raise self._build_divergence_error()
        learning_rate = self._task.schedule.learning_rates[self._step - 1]
        self._summaries.write_scalars(means | {"learning_rate": learning_rate}, self._step)
        return means["loss"]

    def _validate_epoch(self, epoch: int) -> None:
        state = self._state
        with self._use_averaged_weights():
            f1 = self._task.compute_validation_f1()
            if f1 is None:
                return
            self._summaries.write_scalars({"val_f1": f1}, self._step)
            f1_text = classification.format_f1(f1, self._metric)
            log.info("%s: epoch %d has validation %s", self._name, epoch, f1_text)
            if self._task.keep_best and f1 < state.best_f1.numpy():
                return
            state.best_f1.assign(f1)
            state.best_epoch.assign(epoch)
            if self._task.keep_best:
                _assign_weights(state.best, self._weights)

    @contextlib.contextmanager
    def _use_averaged_weights(self) -> Iterator[None]:
        if not self._state.average:
            yield
            return
        _swap_weights(self._weights, self._state.average)
        yield
        _swap_weights(self._weights, self._state.average)

    def _check_weights_are_finite(self) -> None:
        if not all(np.isfinite(tf.reduce_sum(weight)) for weight in self._weights):
            raise self._build_divergence_error()

    def _build_divergence_error(self) -> UserError:
        return UserError(
            f"Stage {self._name} diverged at step {self._step}; its last checkpoint is unchanged. "
            "Try a lower learning rate."
        )


def _assign_weights(targets: list[tf.Variable], sources: list[tf.Variable]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target.assign(source)


def _swap_weights(first_weights: list[tf.Variable], second_weights: list[tf.Variable]) -> None:
    for first, second in zip(first_weights, second_weights, strict=True):
        first_value = first.read_value()
        first.assign(second)
        second.assign(first_value)
