"""A trained model that predicts, evaluates, embeds and exports."""

import dataclasses
import functools
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from keml_tf import config
from keml_tf.common import files
from keml_tf.common.files import PathLike
from keml_tf.config.keywords import name_keywords_in_errors, require_known_keywords
from keml_tf.data.columns import ROLES
from keml_tf.data.sources import Source
from keml_tf.errors import UserError
from keml_tf.evaluation import prediction_table, results, scores
from keml_tf.evaluation.prediction_table import PredictionOptions
from keml_tf.evaluation.scores import Evaluation
from keml_tf.inference import export, inputs, label_mapping, loading
from keml_tf.inference.export import ExportFormat
from keml_tf.inference.inputs import InputOptions
from keml_tf.models.interfaces import Classifier
from keml_tf.runs import lineage, manifest, pretrained
from keml_tf.runs.manifest import Run

if TYPE_CHECKING:  # the taxonomy package is slow to import, and prediction does not need it
    from keml_tf.taxonomy.model import TaxonomyModel
    from keml_tf.taxonomy.taxonomy import Taxonomy
    from keml_tf.taxonomy.terms import Terms

_STREAM_KEYWORDS = {"all_scores", "top_k", "threshold", *InputOptions.__optional_keys__}


@dataclasses.dataclass(frozen=True)
class Embeddings:
    """The vectors of examples, with a row for each row of `Predictor.predict`.

    Attributes:
        x: The vectors of the first terms, or of the entities e1.
        y: The vectors of the second terms, or of the entities e2.
        relation: The classifier's last hidden layer.
    """

    x: np.ndarray
    y: np.ndarray
    relation: np.ndarray


class Predictor:
    """A trained model, as `keml_tf.load` and `keml_tf.train` return it.

    Its methods take examples as a file's path, a DataFrame, an iterable of pairs or of tagged
    sentences, or one such example. The keywords of `InputOptions`, such as `x_column` and
    `encoding`, say how to read them.

    Threads can share a predictor. Pickling stores only its directory and precision, so another
    process must be able to read the run at the same path, and must be spawned, not forked.

    Attributes:
        run: The run's directory, settings and labels.
    """

    def __init__(self, run: Run, precision: config.Precision | None = None) -> None:
        """Wraps `run`, whose weights are loaded on first use. `keml_tf.load` calls this."""
        if "finetune" not in run.stages:
            raise UserError(
                f"Training in {run.directory} has not finished. Resume it with "
                f"--stage=all --run_dir={run.directory}"
            )
        self.run = dataclasses.replace(run, directory=files.resolve_path(run.directory))
        settings = run.settings
        if precision:
            settings = config.override_settings(settings, {"precision": precision})
        self._inference_run = dataclasses.replace(self.run, settings=settings)
        self._precision = precision
        self._classifier: Classifier | None = None
        self._load_lock = threading.Lock()

    @property
    def labels(self) -> list[str]:
        """The labels that the model can predict. They are strings, even if trained as numbers."""
        return list(self.run.labels)

    @name_keywords_in_errors()
    def predict(
        self,
        examples: Source,
        *,
        all_scores: bool = False,
        top_k: int = 1,
        threshold: float = 0.0,
        **options: Unpack[InputOptions],
    ) -> pd.DataFrame:
        """Labels examples.

        Args:
            examples: The pairs or sentences, with or without gold labels.
            all_scores: Whether to add a column `score:<label>` for every label.
            top_k: The number of labels for each example; adds `label_2`, `score_2` and so on.
            threshold: A label whose score is lower is left missing, at every rank.
            **options: How to read `examples`; see `InputOptions`.

        Returns:
            The examples in order, with their further columns, their gold label as `gold`, the
            prediction as `label` and its calibrated probability as `score`. A DataFrame keeps its
            index. Labels are strings, so compare with integer labels by `label.astype(int)`.

        Raises:
            UserError: The examples or the keywords are invalid.

        Example:
            >>> model.predict([("oak", "tree"), ("wheel", "car")], top_k=2)
        """
        require_known_keywords(options, _STREAM_KEYWORDS)
        chunks = self.stream(
            examples, all_scores=all_scores, top_k=top_k, threshold=threshold, **options
        )
        table = pd.concat(chunks, ignore_index=True)
        if isinstance(examples, pd.DataFrame) and len(table) == len(examples):
            table.index = examples.index  # so that columns can be assigned back
        return table.infer_objects()

    def stream(
        self,
        examples: Source,
        *,
        all_scores: bool = False,
        top_k: int = 1,
        threshold: float = 0.0,
        shard: str | None = None,
        **options: Unpack[InputOptions],
    ) -> Iterator[pd.DataFrame]:
        """Labels examples in chunks, so that memory does not grow with the input.

        Args:
            examples: As in `predict`.
            all_scores: As in `predict`.
            top_k: As in `predict`.
            threshold: As in `predict`.
            shard: "2/8" labels only the second of every eight examples, and adds the column `row`,
                each example's number from 1.
            **options: How to read `examples`; see `InputOptions`.

        Yields:
            Consecutive parts of `predict`'s table, at least one.

        Raises:
            UserError: The examples or the keywords are invalid.
        """
        with name_keywords_in_errors():
            require_known_keywords(options, {"shard", *_STREAM_KEYWORDS})
            prediction_options = PredictionOptions(all_scores, top_k, threshold)
            is_empty = True
            for chunk in inputs.read_chunks(self.run, examples, options, shard):
                is_empty = False
                logits, explanations = self._classify_chunk(chunk)
                yield prediction_table.build_prediction_table(
                    self.run, chunk, logits, explanations, prediction_options
                )
        if is_empty:
            shard_columns = ["row"] if shard else []
            yield pd.DataFrame(columns=[*ROLES[self.run.kind], *shard_columns, "label", "score"])

    @name_keywords_in_errors()
    def evaluate(
        self, examples: Source, *, metric: config.Metric = "auto", **options: Unpack[InputOptions]
    ) -> Evaluation:
        """Scores the predictions on labelled examples, apart from those the model has learned.

        A bundled model chooses among the relations that the examples' labels denote.

        Args:
            examples: The pairs or sentences, with gold labels.
            metric: The F1 to report; "auto" is the run's.
            **options: How to read `examples`; see `InputOptions`.

        Returns:
            The scores and the predictions. Print it for a report.

        Raises:
            UserError: The examples or the keywords are invalid.
        """
        require_known_keywords(options, {"metric", *InputOptions.__optional_keys__})
        config.Settings(metric=metric)  # validates the name
        table = inputs.read_labeled_examples(self.run, examples, options)
        learned = lineage.read_learned_examples(self.run)
        run, logit_indices = self.run, np.arange(len(self.run.labels))
        if pretrained.is_bundled(run):
            run, logit_indices = label_mapping.map_to_gold_labels(run, table)
        chunks = []
        for chunk in inputs.split_into_chunks(table):
            logits, explanations = self._classify_chunk(chunk)
            chunks.append(
                prediction_table.build_prediction_table(
                    run, chunk, logits[:, logit_indices], explanations
                )
            )
        return scores.evaluate_predictions(
            run if metric == "auto" else dataclasses.replace(run, metric=metric),
            pd.concat(chunks, ignore_index=True),
            learned.find_origins(table),
            learned.unknown_origins,
            results.read_training_terms(self.run),
        )

    @name_keywords_in_errors()
    def embed(self, examples: Source, **options: Unpack[InputOptions]) -> Embeddings:
        """Computes the vectors of both terms and of their relation.

        Args:
            examples: The pairs or sentences, or single terms, whose vectors are in `x`.
            **options: How to read `examples`; see `InputOptions`.

        Returns:
            The vectors, in the order of `predict`'s rows.

        Raises:
            UserError: There are no examples, or they or the keywords are invalid.
        """
        chunks = inputs.read_embedding_chunks(self.run, examples, options)
        inferences = [self._get_classifier().embed(chunk) for chunk in chunks]
        if not inferences:
            raise UserError("There are no examples to embed.")
        terms = np.concatenate([inference.terms for inference in inferences])
        relations = np.concatenate([inference.relations for inference in inferences])
        return Embeddings(terms[:, 0], terms[:, 1], relations)

    @name_keywords_in_errors()
    def export(self, directory: PathLike, format: ExportFormat = "saved_model") -> None:
        """Writes the model for use elsewhere.

        Args:
            directory: A new or empty directory.
            format: "saved_model" needs only TensorFlow and tensorflow-text, and maps strings to
                labels and probabilities. "model_garden" is a checkpoint of the encoder for
                tf-models-official's `BertEncoder`. "run" is a run that predicts and evaluates, and
                holds none of the training examples, their hashes, or paths.

        Raises:
            UserError: The directory holds files, or the model has no such format.
        """
        loading.require_unforked_process()
        export.export_run(self._inference_run, Path(directory).expanduser(), format)

    def place_terms(self, terms: Terms, taxonomy: Taxonomy, top_k: int = 5) -> pd.DataFrame:
        """Ranks the concepts of a taxonomy as parents of new terms.

        Args:
            terms: Strings, or a DataFrame with the column `term` and optionally `definition`.
            taxonomy: The result of `keml_tf.read_taxonomy`. Its links fit the ranking's weights.
            top_k: The number of parents for each term.

        Returns:
            The columns `term`, `rank`, `parent` and `score`, the parent's probability. `status`
            is `new`, or says that the term is `existing` as `match` or a `synonym` of it.

        Raises:
            UserError: A term is invalid, or the model is neither bundled nor taxonomy-trained.
        """
        from keml_tf.taxonomy.placing import place_terms

        return place_terms(self.get_taxonomy_model(taxonomy.language), terms, taxonomy, top_k)

    def audit_taxonomy(self, taxonomy: Taxonomy) -> pd.DataFrame:
        """Lists the links of a taxonomy, the most suspect first.

        Args:
            taxonomy: The result of `keml_tf.read_taxonomy`.

        Returns:
            The columns `child`, `parent`, `problem` (`reversed`, `unrelated`, `redundant`, `cycle`
            or empty), `score` and `suggested_parent`.

        Raises:
            UserError: The model is neither bundled nor taxonomy-trained.
        """
        from keml_tf.taxonomy.auditing import audit_taxonomy

        return audit_taxonomy(self.get_taxonomy_model(taxonomy.language), taxonomy)

    def induce_taxonomy(
        self, terms: Terms, root: str | None = None, language: str | None = None
    ) -> Taxonomy:
        """Arranges terms in a tree.

        Args:
            terms: Strings, or a DataFrame with the column `term` and optionally `definition`.
            root: The top concept; by default the most general term.
            language: The terms' language tag, which written SKOS gets too.

        Returns:
            The tree. Its `write` method writes SKOS, a table or a review page.

        Raises:
            UserError: There are fewer than two terms, or the model is neither bundled nor
                taxonomy-trained.
        """
        from keml_tf.taxonomy.induction import induce_taxonomy

        return induce_taxonomy(self.get_taxonomy_model(language), terms, root, language)

    def get_taxonomy_model(self, language: str | None = None) -> TaxonomyModel:
        """Returns this model as the functions of `keml_tf.taxonomy` call it."""
        from keml_tf.inference.taxonomy_model import RunTaxonomyModel

        return RunTaxonomyModel(self.run, self._get_classifier, language or "")

    def warm_up(self) -> None:
        """Verifies and loads the weights now, instead of on first use.

        Raises:
            UserError: A weight file is missing or has changed.
        """
        self._get_classifier()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_predictor, (self.run.directory, self._precision, _get_checksums(self.run))

    def _get_classifier(self) -> Classifier:
        loading.require_unforked_process()
        with self._load_lock:
            if self._classifier is None:
                self._classifier = loading.load_classifier(self._inference_run)
            return self._classifier

    def _classify_chunk(self, chunk: pd.DataFrame) -> tuple[np.ndarray, dict[str, list]]:
        """Returns each row's logits and explanations, computing each distinct example once."""
        input_columns = [chunk[role].tolist() for role in ROLES[self.run.kind]]
        keys = pd.Series(list(zip(*input_columns, strict=True)))
        distinct_indices, _ = pd.factorize(keys)  # numbered in order of first occurrence
        inference = self._get_classifier().infer(chunk[~keys.duplicated().to_numpy()])
        explanations = {
            name: [values[index] for index in distinct_indices]
            for name, values in inference.explanations.items()
        }
        return inference.logits[distinct_indices], explanations


def _get_checksums(run: Run) -> tuple[str, ...]:
    return tuple(run.stages["finetune"]["files"].values())


@functools.lru_cache(maxsize=2)  # a worker unpickles the model for each task, and loads it once
def _restore_predictor(
    run_directory: Path, precision: config.Precision | None, checksums: tuple[str, ...]
) -> Predictor:
    with name_keywords_in_errors():
        predictor = Predictor(manifest.load_run(run_directory), precision)
    if _get_checksums(predictor.run) != checksums:
        raise UserError(f"{run_directory} no longer holds the model that was pickled. Restore it.")
    return predictor
