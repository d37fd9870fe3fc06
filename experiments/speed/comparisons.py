"""The parts of the benchmark. Each yields its rows of the table."""

import concurrent.futures
import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments import benchmarks
from experiments.speed import peer_training, processes, workloads
from experiments.speed.processes import Sample, Workload
from experiments.speed.table import Comparison
from keml_tf.config import CrcnnSettings, KemlSettings

MAIN = "keml_tf.main"
OURS = "experiments.speed.ours"
PEER_PREDICTION = "experiments.speed.peer_prediction"
PEER_TRAINING = "experiments.speed.peer_training"
PEER_LEARNERS = "experiments.speed.peer_learners"
MEMORY_ROWS_PER_PAIR = 10
TRAINING_BATCH_SIZE, TRAINING_BATCH_COUNT = 32, 5

type Samples = dict[str, list[Sample]]
type Workers = Mapping[str, concurrent.futures.Executor]  # by system


@dataclasses.dataclass(frozen=True)
class Options:
    """The command's flags, and the directory of the peers' exported model."""

    pairs: int
    base_pairs: int
    repeats: int
    seconds: float
    precision: str
    peer_directory: Path

    @property
    def runtimes(self) -> tuple[str, ...]:
        """The peers for prediction. ONNX Runtime has no bfloat16 products on x86."""
        return ("pytorch", "onnx") if self.precision == "float32" else ("pytorch",)


def compare_commands(options: Options) -> Iterator[Comparison]:
    """Times whole processes, from a file of pairs to a file of labels."""

    def measure_pairs(name: str, pair_count: int, has_peers: bool, repeats: int = 1) -> Samples:
        pairs = workloads.sample_pairs("evalution", pair_count)
        systems = ["ours", *(options.runtimes if has_peers else ())]
        samples: Samples = {system: [] for system in systems}
        for _ in range(repeats):
            for system in systems:
                samples[system].append(_measure_prediction(system, name, pairs, options))
        return samples

    samples = measure_pairs("base", 1, has_peers=True, repeats=options.repeats)
    yield Comparison("`base`, shell, 1 pair, seconds", samples, "fast", shows_seconds=True)
    for pair_count in min(500, options.base_pairs), options.base_pairs:
        samples = measure_pairs("base", pair_count, has_peers=True)
        yield Comparison(f"`base`, shell, {pair_count:,} pairs", samples, "fast")
    title = f"`small`, shell, {options.pairs:,} pairs (peers: {options.base_pairs:,})"
    samples = samples | measure_pairs("small", options.pairs, has_peers=False)
    yield Comparison(title, samples, "small")


def measure_memory(options: Options) -> Iterator[Comparison]:
    """Measures the peak memory of `predict` on a long file, and of all stages of `fast`."""
    pairs = workloads.sample_pairs("evalution", options.pairs)
    rows = pairs.loc[pairs.index.repeat(MEMORY_ROWS_PER_PAIR)]
    title = f"`small`, shell, {len(rows):,} rows ({len(pairs):,} distinct)"
    yield Comparison(title, {"ours": [_measure_prediction("ours", "small", rows, options)]})

    examples = benchmarks.load_benchmark("evalution").train.sample(200, random_state=0)
    with tempfile.TemporaryDirectory() as directory:
        examples[["x", "y", "label"]].to_csv(f"{directory}/pairs.csv", index=False)
        flags = [f"--dataset={directory}/pairs.csv", f"--run_dir={directory}/run", "--epochs=2"]
        command = [MAIN, "--preset=fast", f"--precision={options.precision}", *flags]
        samples = {"ours": [processes.measure_command(command, 1)]}
    title = f"`fast`, shell, all stages on {len(examples)} rows, 2 epochs, seconds"
    yield Comparison(title, samples, shows_seconds=True)


def compare_loaded_models(options: Options) -> Iterator[Comparison]:
    """Times calls of loaded models, from strings to probabilities."""
    precision = options.precision
    with _start_workers("ours", *options.runtimes) as workers:

        def compare_calls(
            examples: Sequence[Any], dataset: str, rows: Mapping[str, tuple[str, str, tuple]]
        ) -> Iterator[Comparison]:
            """Compares each row's (stored system, builder, arguments) with the same peers."""
            requests = {
                title: ("ours", Workload(f"{OURS}:{builder}", (*arguments, precision), [examples]))
                for title, (_, builder, arguments) in rows.items()
            }
            for runtime in options.runtimes:
                arguments = (runtime, options.peer_directory, precision)
                workload = Workload(f"{PEER_PREDICTION}:build_predictor", arguments, [examples])
                requests[runtime] = (runtime, workload)
            samples = _alternate_workloads(workers, requests, options)
            peer_samples = {runtime: samples[runtime] for runtime in options.runtimes}
            for title, (system, _, _) in rows.items():
                row_samples = {"ours": samples[title], **peer_samples}
                yield Comparison(title, row_samples, system, dataset, shows_memory=False)

        for description, dataset, pair_count, words_per_term, has_saved_model in (
            ("1 pair", "evalution", 1, 1, True),
            ("500 pairs", "evalution", 500, 1, True),
            ("500 pairs of CogALex-V's terms", "cogalex", 500, 1, False),
            ("300 pairs of K&H+N's terms", "khn", 300, 1, False),
            ("100 pairs of 5-word terms", "evalution", 100, 5, False),
        ):
            rows = {}
            for name, system in ("base", "fast"), ("small", "small"):
                system = system if words_per_term == 1 else ""
                rows[f"`{name}`, Python, {description}"] = (system, "build_api_step", (name,))
                if has_saved_model:
                    title = f"`{name}`, SavedModel, {description}"
                    rows[title] = (system, "build_saved_model_step", (name,))
            pairs = workloads.sample_pairs(dataset, pair_count, words_per_term)
            yield from compare_calls(list(pairs.itertuples(False, None)), dataset, rows)

        pairs = workloads.sample_pairs("evalution", options.base_pairs)
        for interface, builder in (
            ("Python", "build_api_step"),
            ("SavedModel", "build_saved_model_step"),
        ):
            batches = [list(pairs.itertuples(False, None))]
            workload = Workload(f"{OURS}:{builder}", ("small", precision), batches)
            sample = workers["ours"].submit(processes.measure_workload, workload, 0).result()
            title = f"`small`, {interface}, {len(pairs):,} pairs"
            yield Comparison(title, {"ours": [sample]}, shows_memory=False)

        sentences = benchmarks.load_benchmark("semeval").train.text[:64].tolist()
        title = f"`fast`, {len(sentences)} sentences"
        yield from compare_calls(sentences, "semeval", {title: ("fast", "build_sentence_step", ())})


def compare_training(options: Options) -> Iterator[Comparison]:
    """Times the encoders' updates. The peer gets sorted batches, and we the same pairs shuffled."""
    for title, preset, system in ("`fast`", "fast", "fast"), ("LKB-BERT", "paper", "lkb-bert"):
        inputs = peer_training.tokenize_training_set(preset)
        lengths = np.array([len(example["input_ids"]) for example in inputs])
        batches = workloads.select_sorted_batches(
            lengths, TRAINING_BATCH_SIZE, TRAINING_BATCH_COUNT
        )
        arguments = (preset, options.precision)
        with _start_workers("ours", "pytorch") as workers:
            samples = _compare_steps(
                workers, PEER_TRAINING, "build_training_step", arguments, batches, options
            )
        yield Comparison(f"{title}, training, batch {TRAINING_BATCH_SIZE}", samples, system)


def compare_learners(options: Options) -> Iterator[Comparison]:
    """Times the Relation Learner and CR-CNN, in float32."""
    settings = KemlSettings()
    pair_batches = np.split(np.arange(4 * settings.batch_size), 4)
    pairs_per_task = settings.meta_inner_steps * settings.meta_batch_size
    meta_batches = [np.arange(workloads.RELATION_COUNT * pairs_per_task)]
    lengths = np.array([len(words) for words in workloads.split_semeval_words()])
    training_batches = workloads.select_sorted_batches(lengths, CrcnnSettings.batch_size, 16)
    prediction_batches = workloads.select_sorted_batches(lengths, 128, 8)
    with _start_workers("ours", "pytorch") as workers:
        for title, builder, batches, system in (
            ("Relation Learner, fine-tuning", "build_finetuning_step", pair_batches, "keml"),
            ("Relation Learner, meta-learning", "build_meta_learning_step", meta_batches, "keml"),
            ("CR-CNN, training", "build_crcnn_training_step", training_batches, "crcnn"),
            ("CR-CNN, prediction", "build_crcnn_prediction_step", prediction_batches, "crcnn"),
        ):
            samples = _compare_steps(workers, PEER_LEARNERS, builder, (), batches, options)
            dataset = "semeval" if system == "crcnn" else "evalution"
            yield Comparison(title, samples, system, dataset, shows_memory=False)


PARTS = {
    "shell": compare_commands,
    "memory": measure_memory,
    "loaded": compare_loaded_models,
    "training": compare_training,
    "learners": compare_learners,
}


def _measure_prediction(system: str, name: str, pairs: pd.DataFrame, options: Options) -> Sample:
    """Times a peer's command, or ours with the bundled model `name`."""
    with tempfile.TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "input.tsv"), Path(directory, "output.tsv")
        pairs.to_csv(input_path, sep="\t", header=False, index=False)
        command: list[object]
        if system == "ours":
            command = [MAIN, "--stage=predict", f"--pretrained={name}", f"--input={input_path}"]
            command += [f"--output={output_path}", f"--precision={options.precision}"]
        else:
            command = [PEER_PREDICTION, system, options.peer_directory, options.precision]
            command += [input_path, output_path]
        return processes.measure_command(command, len(pairs))


@contextlib.contextmanager
def _start_workers(*systems: str) -> Iterator[Workers]:
    with contextlib.ExitStack() as stack:
        yield {system: stack.enter_context(processes.start_worker()) for system in systems}


def _compare_steps(
    workers: Workers,
    peer_module: str,
    builder: str,
    arguments: tuple[str, ...],
    batches: list[np.ndarray],
    options: Options,
) -> Samples:
    """Measures the step that both `ours` and `peer_module` have a `builder` for."""
    own_workload = Workload(f"{OURS}:{builder}", arguments, workloads.shuffle_batches(batches))
    peer_workload = Workload(f"{peer_module}:{builder}", arguments, batches)
    requests = {"ours": ("ours", own_workload), "pytorch": ("pytorch", peer_workload)}
    return _alternate_workloads(workers, requests, options)


def _alternate_workloads(
    workers: Workers, requests: Mapping[str, tuple[str, Workload]], options: Options
) -> Samples:
    """Measures each (system, workload) in turn, so that a drift in speed affects all alike."""
    samples: Samples = {key: [] for key in requests}
    for _ in range(options.repeats):
        for key, (system, workload) in requests.items():
            future = workers[system].submit(processes.measure_workload, workload, options.seconds)
            samples[key].append(future.result())
    return samples
