"""The bundled weights: as runs that predict, and as the starting point of a new run."""

from pathlib import Path

from keml_tf import config
from keml_tf.common import files
from keml_tf.data import adapters, model_config
from keml_tf.data.model_files import RELATION_HEADS
from keml_tf.errors import UserError
from keml_tf.runs import learned_examples, manifest
from keml_tf.runs.manifest import Run

# Has the hashes of the learned pairs, which all sets share, and `<name>/finetune/` for each set.
DIRECTORY = Path(__file__).parents[1] / "pretrained_weights"
DEFAULT_NAME = "base"


def load_pretrained_run(name: str) -> Run:
    """Returns the bundled model `name`. Raises UserError if no such model predicts by itself."""
    names = [name for name, spec in config.PRETRAINED.items() if spec.model == "template"]
    if name not in names:
        raise UserError(f"--pretrained must be {' or '.join(names)} to predict, not {name!r}.")
    return manifest.load_run(DIRECTORY / name)


def is_bundled(run: Run) -> bool:
    """Returns whether `run` is one of the package's own."""
    return files.resolve_path(run.directory).parent == files.resolve_path(DIRECTORY)


def copy_weights(name: str, output_directory: Path) -> dict[str, int]:
    """Copies a set into a run, which then no longer depends on the package's version of it.

    Returns:
        The stage metadata, with the set's version.
    """
    source_directory = DIRECTORY / name / "finetune"
    for file_name in adapters.ADAPTER_CONFIG, adapters.ADAPTER_WEIGHTS, RELATION_HEADS:
        files.copy_file(source_directory / file_name, output_directory / file_name)
    files.copy_file(DIRECTORY / learned_examples.FILE, output_directory / learned_examples.FILE)
    entries = model_config.read_json_object(source_directory / adapters.ADAPTER_CONFIG)
    return {"pretrained_version": entries["version"]}
