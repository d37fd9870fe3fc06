"""A run together with the inputs that its stages read."""

import dataclasses
import functools

from keml_tf import config
from keml_tf.data import adapters, model_files
from keml_tf.data.datasets import Dataset
from keml_tf.runs.manifest import Run


@dataclasses.dataclass
class Job[S: config.Settings]:
    """A run with the inputs that its stages need.

    Attributes:
        run: The run to train.
        dataset: Its examples.
        default_settings: The preset's settings on this data set, without any option.
        runtime_options: The options that the run does not record.
        source_run: The run that `--start_from` names.
        copied_stages: The stages to copy from `source_run`.
    """

    run: Run[S]
    dataset: Dataset
    default_settings: S
    runtime_options: config.RuntimeOptions
    source_run: Run | None = None
    copied_stages: tuple[str, ...] = ()

    @property
    def settings(self) -> S:
        """The run's settings."""
        return self.run.settings

    @functools.cached_property
    def bert(self) -> model_files.ModelFiles:
        """The files of `settings.bert` at the run's revision, downloaded on first use."""
        return model_files.fetch_model(self.settings.bert, self.run.bert_revision)

    @property
    def initial_encoder(self) -> model_files.ModelFiles:
        """`bert`, with the adapter that stage kb has copied if the run starts from bundled ones."""
        adapter_directory = self.run.directory / "kb"
        return adapters.open_model(adapter_directory) if adapter_directory.is_dir() else self.bert
