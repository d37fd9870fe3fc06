"""Opens the model that a command names, or the default one."""

from keml_tf.cli import commands
from keml_tf.common.progress import log
from keml_tf.errors import UserError
from keml_tf.inference.predictor import Predictor
from keml_tf.pipeline.request import resolve_run_directory
from keml_tf.runs import manifest, pretrained
from keml_tf.runs.manifest import Run


def open_predictor(command: commands.ModelCommand) -> Predictor:
    """Returns the command's model, whose weights are loaded on first use."""
    run = _load_run(command)
    if command.model not in (None, run.settings.model):
        raise UserError(f"{run.directory} holds no {command.model} model. Remove --model.")
    return Predictor(run, command.precision)


def _load_run(command: commands.ModelCommand) -> Run:
    if command.pretrained:
        if command.run_dir:
            raise UserError("--pretrained and --run_dir each name a model. Remove one of them.")
        return pretrained.load_pretrained_run(command.pretrained)
    run_directory = resolve_run_directory(command.run_dir, command.dataset)
    if not (command.run_dir or command.dataset or command.model):
        lacks_run = isinstance(command, commands.PredictCommand) and not run_directory.exists()
        if lacks_run or isinstance(command, commands.TaxonomyModelCommand):
            log.info("No model is named; using --pretrained=%s.", pretrained.DEFAULT_NAME)
            return pretrained.load_pretrained_run(pretrained.DEFAULT_NAME)
    return manifest.load_run(run_directory)
