"""What a user asks to train, from the command line or from Python."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keml_tf import config
from keml_tf.common import files
from keml_tf.common.files import PathLike
from keml_tf.data import sources
from keml_tf.data.sources import Source
from keml_tf.errors import UserError


@dataclasses.dataclass(frozen=True)
class TrainingRequest:
    """The arguments of one training command.

    Attributes:
        run_directory: The run to create, resume or reuse.
        source: The data set; None for the run's own, or else the default.
        options: Values of settings and runtime options, by name.
        last_stage: The stage after which to stop.
        model: The model's name, if the user gave one.
        data_dir: The directory of the benchmarks.
        start_from: A run whose settings and still valid stages are copied.
        taxonomy: A taxonomy's file, whose links replace `source`.
    """

    run_directory: Path
    source: Source | None = None
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    last_stage: str = "evaluate"
    model: str | None = None
    data_dir: PathLike | None = None
    start_from: PathLike | None = None
    taxonomy: PathLike | None = None


def resolve_run_directory(run_dir: PathLike | None, source: Source | None) -> Path:
    """Returns `run_dir`, or else `checkpoints/<the data set's name>`.

    Raises:
        UserError: There is no `run_dir`, and `source` has no name.
    """
    if run_dir:
        return Path(run_dir).expanduser()
    if source is None:
        source = config.DEFAULT_DATASET
    if not sources.is_file(source):
        raise UserError("Examples passed in Python have no name for their run. Pass --run_dir.")
    return Path("checkpoints") / files.resolve_path(str(source)).stem
