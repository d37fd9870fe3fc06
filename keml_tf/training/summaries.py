"""Writes a stage's scalars and profile for TensorBoard."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import tensorflow as tf

from keml_tf.common import cluster


class SummaryWriter(contextlib.ExitStack):
    """The event file of one stage, whose name prefixes its tags. Leaving the context closes it."""

    def __init__(self, log_directory: Path, stage: str, phase: str = "") -> None:
        super().__init__()
        self._stage = stage
        self._directory = str(log_directory / stage / phase)
        self.writer = tf.summary.create_noop_writer()
        if cluster.is_chief():
            self.writer = tf.summary.create_file_writer(self._directory)
        self.callback(self.writer.close)
        self._profiler = self.enter_context(contextlib.ExitStack())

    def write_scalars(self, values: Mapping[str, float], step: int) -> None:
        """Writes each value under the tag `<stage>/<name>`."""
        with self.writer.as_default(step):
            for name, value in values.items():
                tf.summary.scalar(f"{self._stage}/{name}", value)

    @contextlib.contextmanager
    def profile_step(self, step: int, profiled_steps: range) -> Iterator[None]:
        """Wraps every step, and writes one profile of those in `profiled_steps`."""
        if profiled_steps and step == profiled_steps.start and cluster.is_chief():
            self._profiler.enter_context(tf.profiler.experimental.Profile(self._directory))
        with tf.profiler.experimental.Trace("train", step_num=step, _r=1):
            yield
        if step + 1 == profiled_steps.stop:
            self._profiler.close()
