"""The functions that programs call; `keml_tf` exports them."""

from collections.abc import Sequence
from typing import Any, overload

from keml_tf import config
from keml_tf.common import files
from keml_tf.common.files import PathLike
from keml_tf.config import keywords
from keml_tf.config.registry import OPTION_FIELDS
from keml_tf.data.sources import Source
from keml_tf.evaluation.scores import Evaluation
from keml_tf.evaluation.seed_summary import SeedSummary
from keml_tf.inference.inputs import InputOptions
from keml_tf.inference.predictor import Embeddings, Predictor
from keml_tf.pipeline.request import TrainingRequest, resolve_run_directory
from keml_tf.runs import manifest, pretrained

__all__ = [
    "Embeddings",
    "Evaluation",
    "InputOptions",
    "Predictor",
    "SeedSummary",
    "load",
    "load_pretrained",
    "train",
]

type SettingValue = str | int | float | bool | PathLike


@overload
def train(
    dataset: Source | None = None,
    run_dir: PathLike | None = None,
    *,
    seeds: None = None,
    **settings: Any,
) -> Predictor: ...
@overload
def train(
    dataset: Source | None = None,
    run_dir: PathLike | None = None,
    *,
    seeds: Sequence[int],
    **settings: Any,
) -> SeedSummary: ...
def train(
    dataset: Source | None = None,
    run_dir: PathLike | None = None,
    *,
    seeds: Sequence[int] | None = None,
    model: str | None = None,
    data_dir: PathLike | None = None,
    start_from: PathLike | None = None,
    taxonomy: PathLike | None = None,
    **settings: SettingValue,
) -> Predictor | SeedSummary:
    """Trains and evaluates a model, or resumes or reuses the one in `run_dir`.

    Args:
        dataset: A file, a directory, a benchmark's name, a DataFrame or a list of rows. By default
            the run's own, or else the bundled "wordnet".
        run_dir: The run's directory; `checkpoints/<the data set's name>` by default.
        seeds: Trains one run for each seed, in the subdirectories `seed<N>` of `run_dir`.
        model: "keml", "crcnn", "template" or "markers"; by default the preset's.
        data_dir: The directory of the benchmarks; by default `$KEML_DATA_DIR`, or a cache.
        start_from: Another run, whose settings and still valid stages are copied.
        taxonomy: A taxonomy's file, in place of `dataset`, to tune a model for `place_terms`.
        **settings: Any training flag of `keml-tf --help`, such as `preset="best"`, `seed=1`,
            `metric="micro"` or `learning_rate=2e-5`. `keml_tf.config` declares their types.

    Returns:
        The trained model or, with `seeds`, the runs' scores with their mean and spread.

    Raises:
        UserError: A keyword or an input is invalid, or conflicts with the run in `run_dir`.

    Example:
        >>> model = keml_tf.train("my_pairs.csv", run_dir="runs/mine", epochs=3)
    """
    from keml_tf.pipeline import seed_runner, stage_runner  # prediction does not need them

    with keywords.name_keywords_in_errors():
        keywords.require_known_keywords(settings, [*OPTION_FIELDS, *keywords.TRAINING_PARAMETERS])
        request = TrainingRequest(
            resolve_run_directory(run_dir, taxonomy if dataset is None else dataset),
            dataset,
            settings,
            model=model,
            data_dir=data_dir,
            start_from=start_from,
            taxonomy=taxonomy,
        )
        if seeds is not None:
            return seed_runner.summarize_runs(seed_runner.run_seeds(request, list(seeds)))
        stage_runner.run_stages(request)
    return load(request.run_directory)


@keywords.name_keywords_in_errors()
def load(run_dir: PathLike, *, precision: config.Precision | None = None) -> Predictor:
    """Opens a trained or exported run. It does not need the training data.

    Args:
        run_dir: A run whose stage finetune has finished, or an export in the format "run".
        precision: The number format of the matrix products; by default the run's.

    Returns:
        The model, with its weights loaded.

    Raises:
        UserError: There is no trained run, or one of its files is missing or has changed.

    Example:
        >>> keml_tf.load("runs/mine").predict([("oak", "tree")])
    """
    predictor = Predictor(manifest.load_run(files.resolve_path(run_dir)), precision)
    predictor.warm_up()
    return predictor


@keywords.name_keywords_in_errors()
def load_pretrained(
    name: str = pretrained.DEFAULT_NAME, *, precision: config.Precision | None = None
) -> Predictor:
    """Opens a bundled model of English word pairs, which needs no training.

    Its encoder is downloaded from the Hugging Face hub on first use.

    Args:
        name: "base" (RoBERTa-base) or "small" (MiniLM, which is faster and less accurate).
        precision: The number format of the matrix products; by default the hardware's fastest.

    Returns:
        The model, whose labels are WordNet's nine relations and "random".

    Raises:
        UserError: The name is unknown, or the encoder cannot be downloaded.

    Example:
        >>> keml_tf.load_pretrained("base").predict([("oak", "tree")])
    """
    return load(pretrained.load_pretrained_run(name).directory, precision=precision)
