"""Executes each command, and prints its results."""

import functools
import shlex
import sys
from collections.abc import Iterator
from typing import Any

import pandas as pd

from keml_tf import config
from keml_tf.cli import commands, outputs
from keml_tf.cli.model_selection import open_predictor
from keml_tf.common import cluster, process
from keml_tf.common.progress import create_progress_bar, log
from keml_tf.data import datasets, sources, writing
from keml_tf.errors import UserError
from keml_tf.evaluation import results
from keml_tf.inference.inputs import InputOptions
from keml_tf.pipeline.request import TrainingRequest, resolve_run_directory


@functools.singledispatch
def run_command(command: commands.Command) -> None:
    """Executes `command` with the handler that is registered for its type."""
    raise TypeError(f"{type(command).__name__} has no handler")


@run_command.register
def _run_train_command(command: commands.TrainCommand) -> None:
    from keml_tf.pipeline import seed_runner, stage_runner  # prediction does not need them

    request = TrainingRequest(
        run_directory=resolve_run_directory(command.run_dir, command.dataset or command.taxonomy),
        taxonomy=command.taxonomy,
        source=command.dataset,
        options=command.options,
        last_stage=command.last_stage,
        model=command.model,
        data_dir=command.data_dir,
        start_from=command.start_from,
    )
    if command.seeds is None:
        runs = [stage_runner.run_stages(request)]
        chart_directory = runs[0].tensorboard
    else:
        runs = seed_runner.run_seeds(request, command.seeds)
        chart_directory = request.run_directory
    if not cluster.is_chief():
        return

    if command.last_stage != "evaluate":
        next_flags = f"--stage=all --run_dir={shlex.quote(str(request.run_directory))}"
        if command.seeds:
            next_flags += f" --seeds={','.join(map(str, command.seeds))}"
    else:
        if command.seeds:
            print(seed_runner.summarize_runs(runs), flush=True)
        else:
            print((runs[0].directory / results.REPORT).read_text("utf-8"), flush=True)
        next_flags = f"--stage=predict --run_dir={shlex.quote(str(runs[0].directory))} --input=FILE"
    log.info("Charts: tensorboard --logdir=%s", shlex.quote(str(chart_directory)))
    log.info("Next: %s %s", process.get_program_name(), next_flags)


@run_command.register
def _run_predict_command(command: commands.PredictCommand) -> None:
    output_path = outputs.resolve_output_path(command.output, command.input)
    tables = open_predictor(command).stream(
        _get_input(command),
        all_scores=command.all_scores,
        top_k=command.top_k,
        threshold=command.threshold,
        shard=command.shard,
        **_get_input_options(command),
    )
    writing.write_tables(_track_progress(tables), output_path, overwrite=False)


@run_command.register
def _run_evaluate_command(command: commands.EvaluateCommand) -> None:
    output_path = outputs.resolve_output_path(command.output, command.input)
    predictor = open_predictor(command)
    if command.pretrained and command.dataset and command.input == sources.STANDARD_INPUT:
        settings = config.DataSettings(**_get_input_options(command))  # type: ignore[arg-type]
        dataset = datasets.load_dataset(command.dataset, settings, command.data_dir)
        metric = dataset.metric if command.metric == "auto" else command.metric
        evaluation = predictor.evaluate(dataset.test, metric=metric)  # type: ignore[arg-type]
    else:
        evaluation = predictor.evaluate(
            _get_input(command), metric=command.metric, **_get_input_options(command)
        )
    print(evaluation)
    scores = {"metric": evaluation.metric} | evaluation.as_dict()
    outputs.write_scores(scores, evaluation.predictions, output_path)


@run_command.register
def _run_export_command(command: commands.ExportCommand) -> None:
    predictor = open_predictor(command)
    if command.pretrained and not command.output:
        raise UserError("--stage=export with --pretrained needs --output, a new directory.")
    output_directory = command.output or predictor.run.directory / command.format
    predictor.export(output_directory, command.format)
    log.info("The export (%s) is in %s.", command.format, output_directory)


@run_command.register
def _run_score_command(command: commands.ScoreCommand) -> None:
    from keml_tf.evaluation import file_scoring

    if command.gold is None:
        raise UserError("--stage=score needs --gold, the file with the gold labels.")
    output_path = outputs.resolve_output_path(
        command.output, command.input, command.gold, command.baseline
    )
    options: dict[str, Any] = {
        "metric": None if command.metric == "auto" else command.metric,
        "none_label": command.none_label,
        "label_column": command.label_column,
        "encoding": command.encoding,
    }
    source = _get_input(command)
    if command.baseline is None:
        report = file_scoring.score_files(command.gold, source, **options)
        scores = report.as_dict()
        print(report.format_table())
    else:
        comparison = file_scoring.compare_files(command.gold, source, command.baseline, **options)
        report = comparison.report
        scores = comparison.as_dict()
        print(report.format_table(), comparison.format_summary(), sep="\n\n")
    class_table = pd.DataFrame(scores["classes"]).T.astype({"support": int})
    class_table = class_table.rename_axis("class").reset_index()
    outputs.write_scores({"metric": report.metric} | scores, class_table, output_path)


@run_command.register
def _run_place_command(command: commands.PlaceCommand) -> None:
    from keml_tf.taxonomy import commands as taxonomy_commands  # slow to import

    taxonomy_commands.run_place(
        functools.partial(_load_taxonomy_model, command),
        _require_taxonomy(command.taxonomy),
        command.input,
        outputs.resolve_output_path(command.output, command.input, command.taxonomy),
        top_k=command.top_k,
        language=command.language,
        encoding=command.encoding,
    )


@run_command.register
def _run_audit_command(command: commands.AuditCommand) -> None:
    from keml_tf.taxonomy import commands as taxonomy_commands

    taxonomy_commands.run_audit(
        functools.partial(_load_taxonomy_model, command),
        _require_taxonomy(command.taxonomy),
        outputs.resolve_output_path(command.output, command.taxonomy),
        language=command.language,
        encoding=command.encoding,
    )


@run_command.register
def _run_induce_command(command: commands.InduceCommand) -> None:
    from keml_tf.taxonomy import commands as taxonomy_commands

    taxonomy_commands.run_induce(
        functools.partial(_load_taxonomy_model, command),
        command.input,
        outputs.resolve_output_path(command.output, command.input),
        root=command.root,
        language=command.language,
        encoding=command.encoding,
    )


@run_command.register
def _run_apply_command(command: commands.ApplyCommand) -> None:
    from keml_tf.taxonomy import commands as taxonomy_commands

    taxonomy_commands.run_apply(
        command.taxonomy,
        command.input,
        outputs.resolve_output_path(command.output, command.input, command.taxonomy),
        language=command.language,
        encoding=command.encoding,
    )


def _load_taxonomy_model(command: commands.TaxonomyModelCommand, language: str | None) -> Any:
    return open_predictor(command).get_taxonomy_model(language)


def _require_taxonomy(path: str | None) -> str:
    if path is None:
        raise UserError("This stage needs --taxonomy: SKOS, OBO, or a table of child and parent.")
    return path


def _get_input(command: commands.InputCommand) -> str:
    if command.input == sources.STANDARD_INPUT and sys.stdin.isatty():
        log.info("Type one example on each line, then Ctrl-D; or give --input a file.")
    return command.input


def _get_input_options(command: commands.ExamplesCommand) -> InputOptions:
    return InputOptions(
        x_column=command.x_column,
        y_column=command.y_column,
        text_column=command.text_column,
        label_column=command.label_column,
        encoding=command.encoding,
        skip_invalid_rows=command.skip_invalid_rows,
    )


def _track_progress(tables: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    with create_progress_bar("predict", None, "examples") as progress_bar:
        for table in tables:
            yield table
            progress_bar.update(len(table))
