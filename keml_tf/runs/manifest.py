"""run.json: a run's settings, its inputs' checksums and its finished stages."""

import dataclasses
import json
from collections.abc import Collection
from pathlib import Path
from typing import Required, TypedDict

from keml_tf import config
from keml_tf.common import files
from keml_tf.errors import UserError
from keml_tf.runs import migrations
from keml_tf.runs.migrations import FORMAT_VERSION

MANIFEST = "run.json"
SEED_SUMMARY = "seeds.json"  # in a directory that holds a run for each seed
CHECKPOINTS = "unfinished"


class StageRecord(TypedDict, total=False):
    """What run.json records of a finished stage."""

    files: Required[dict[str, str]]  # the SHA-256 of each output, by its path in the run
    seconds: Required[float]
    epoch: int  # the epoch whose weights were kept
    val_f1: float
    fold_f1: list[float]
    temperature: float  # divides the logits, to calibrate scores
    reverse_share: float  # the weight of (y, x) in the logits
    wordnet_pool: str  # the pool's SHA-256
    pretrained_version: int  # of the bundled weights that the run starts from


@dataclasses.dataclass
class Run[S: config.Settings]:
    """The content of run.json, and its directory.

    Attributes:
        directory: The run directory.
        settings: The settings of every stage.
        dataset: A benchmark's name or a path; None for examples passed in Python.
        data_dir: The directory of the benchmarks, if the user named one.
        labels: The label of each logit.
        none_label: The label for no relation, if there is one.
        metric: The name of the F1 that the run selects epochs by and reports.
        inputs: The checksum of each split, and of each file or model that a setting names.
        stages: The record of each finished stage.
        column_names: The header of each role (x, y, text, label) in the training file.
        bert_revision: The commit of `settings.bert` on the hub; empty for a directory.
        is_export: Whether this is a copy for sharing, with only the files that prediction needs.
    """

    directory: Path
    settings: S
    dataset: str | None
    data_dir: str | None
    labels: list[str]
    none_label: str | None
    metric: str
    inputs: dict[str, str] = dataclasses.field(default_factory=dict)
    stages: dict[str, StageRecord] = dataclasses.field(default_factory=dict)
    column_names: dict[str, str] = dataclasses.field(default_factory=dict)
    bert_revision: str = ""
    is_export: bool = False

    @property
    def kind(self) -> config.ExampleKind:
        """Whether the model classifies pairs or sentences."""
        return self.settings.kind

    @property
    def tensorboard(self) -> Path:
        """The directory of TensorBoard's event files."""
        return self.directory / "tensorboard"

    @property
    def temperature(self) -> float:
        """The divisor of the logits that calibrates the scores."""
        return self.stages["finetune"]["temperature"]

    def get_checkpoint_directory(self, stage: str) -> Path:
        """Returns the directory of `stage`'s checkpoints, which is removed once it finishes."""
        return self.directory / CHECKPOINTS / stage

    def list_checkpoint_files(self, stage: str) -> list[Path]:
        """Returns everything in `stage`'s checkpoint directory."""
        return list(self.get_checkpoint_directory(stage).rglob("*"))

    def save(self) -> None:
        """Writes run.json in the current format."""
        content = dataclasses.asdict(self)
        del content["directory"]
        header = {"format_version": FORMAT_VERSION, "model": self.settings.model}
        files.write_json(self.directory / MANIFEST, header | content)

    def verify_stage(self, stage: str, skipped_files: Collection[str] = ()) -> None:
        """Raises `UserError` unless each file of the finished `stage` matches its checksum."""
        for name in self.stages[stage]["files"]:
            if name not in skipped_files:
                self.verify_stage_file(stage, name)

    def verify_stage_file(self, stage: str, name: str) -> None:
        """Raises `UserError` unless the file `name` of `stage` matches its checksum."""
        path = self.directory / name
        if not path.is_file() or files.compute_checksum(path) != self.stages[stage]["files"][name]:
            raise UserError(
                f"{path} is missing or has changed since stage {stage} wrote it. "
                "Restore the original, or train again in a new --run_dir."
            )


def find_run(run_directory: Path) -> Run | None:
    """Returns the run in `run_directory`, or None if a new run can start there.

    Raises:
        UserError: The directory holds other files, or its run.json is invalid.
    """
    if (run_directory / MANIFEST).exists():
        return load_run(run_directory)
    _reject_seed_directory(run_directory)
    if run_directory.exists() and (not run_directory.is_dir() or any(run_directory.glob("[!.]*"))):
        raise UserError(
            f"{run_directory} holds other files and no run. Give --run_dir a new directory."
        )
    return None


def load_run(run_directory: Path) -> Run:
    """Reads run.json of the current or an earlier format, without changing it.

    Raises:
        UserError: The file is missing or invalid, or has a newer format.
    """
    path = run_directory / MANIFEST
    if not path.is_file():
        _reject_seed_directory(run_directory)
        raise UserError(
            f"{run_directory} holds no run. Check --run_dir, or train first with --stage=all."
        )
    try:
        return _parse_manifest(path)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} is damaged, or not keml_tf's ({error}). Restore it, or use another --run_dir."
        ) from error


def _parse_manifest(path: Path) -> Run:
    content = json.loads(path.read_bytes())
    version = content.pop("format_version")
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path.parent} has the newer format {version}. Upgrade keml_tf to open it."
        )
    settings_class = config.MODELS[content["model"]]
    setting_names = {field.name for field in dataclasses.fields(settings_class)}
    migrations.migrate_manifest(content, version, setting_names)
    del content["model"]
    settings = settings_class(**content.pop("settings"))
    run = Run(path.parent, settings, **content)
    for stage, record in run.stages.items():
        if stage not in config.STAGES:
            raise ValueError(f"it names the unknown stage {stage!r}")
        for name in record["files"]:
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise ValueError(f"it names {name!r}, a file outside the run")
    return run


def _reject_seed_directory(directory: Path) -> None:
    if (directory / SEED_SUMMARY).exists():
        raise UserError(
            f"{directory} holds a run for each of several seeds. Give --run_dir one of its "
            "subdirectories, or train with --seeds."
        )
