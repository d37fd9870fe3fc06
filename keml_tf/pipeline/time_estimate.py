"""Estimates the duration of a job's stages from their arithmetic and this machine's speed."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from keml_tf import config
from keml_tf.data.columns import ROLES
from keml_tf.runs.job import Job

_EFFICIENCY = 0.6  # of a large matrix product's speed, in a training or inference step
_MIN_STEP_SECONDS = 0.02  # the overhead of a step, which dominates on a GPU
_STAGE_SECONDS = 6  # loading, tracing and saving
_CHARACTERS_PER_TOKEN = 4.5
_TEMPLATE_TOKEN_COUNTS = {"none": 3, "ends": 1, "all": 0}
_FULL_TRAINING_PASSES, _ADAPTER_TRAINING_PASSES = 3, 2  # the cost in forward passes


class _Workload(NamedTuple):
    stage: str
    multiplication_count: float
    step_count: float = 0


def estimate_seconds(job: Job, stages: Collection[str], multiplication_rate: float) -> float:
    """Returns the approximate duration of `stages`, given the multiply-adds per second."""
    seconds: float = _STAGE_SECONDS * len(set(stages) - {"kb"})
    for stage, multiplication_count, step_count in _list_workloads(job):
        if stage in stages:
            seconds += multiplication_count / (_EFFICIENCY * multiplication_rate)
            seconds += step_count * _MIN_STEP_SECONDS
    return seconds


def format_duration(seconds: float) -> str:
    """Returns a rounded duration such as `4 minutes` or `2.5 hours`."""
    if seconds < 90:
        return f"{10 * math.ceil(seconds / 10)} seconds"
    if seconds < 2 * 3600:
        return f"{round(seconds / 60)} minutes"
    return f"{seconds / 3600:.1f} hours"


def _list_workloads(job: Job) -> Iterator[_Workload]:
    if isinstance(job.settings, config.CrcnnSettings):
        return _list_crcnn_workloads(job)
    if isinstance(job.settings, config.KemlSettings):
        return _list_keml_workloads(job)
    return _list_transformer_workloads(job)


def _list_transformer_workloads(job: Job[config.TransformerSettings]) -> Iterator[_Workload]:
    settings, dataset = job.settings, job.dataset
    forward_cost = _count_encoder_multiplications(job)
    if isinstance(settings, config.TemplateSettings) and settings.uses_triples:
        triple_count = settings.encoder_epochs * settings.kb_size
        cost = _FULL_TRAINING_PASSES * forward_cost * triple_count
        yield _Workload("encoder", cost, triple_count / settings.encoder_batch_size)
    example_count = settings.epochs * _count_epoch_examples(job, settings.drop_random)
    pass_count = _ADAPTER_TRAINING_PASSES if settings.adapter_rank else _FULL_TRAINING_PASSES
    validation_count = (settings.epochs + 2) * len(dataset.val)
    cost = forward_cost * (pass_count * example_count + validation_count)
    yield _Workload("finetune", cost, example_count / settings.batch_size)
    yield _Workload("evaluate", forward_cost * len(dataset.test))


def _list_keml_workloads(job: Job[config.KemlSettings]) -> Iterator[_Workload]:
    settings, dataset = job.settings, job.dataset
    forward_cost = _count_encoder_multiplications(job)
    epoch_size = _count_epoch_examples(job, settings.encoder_drop_random)
    pair_count = settings.encoder_epochs * epoch_size + settings.kb_size
    cost = _FULL_TRAINING_PASSES * forward_cost * pair_count
    yield _Workload("encoder", cost, pair_count / settings.encoder_batch_size)
    embedded_count = sum(map(len, dataset.splits.values())) + settings.kb_size
    yield _Workload("embed", forward_cost * embedded_count)

    cell_count = 0 if settings.system == "lkb-bert" else len(dataset.relation_ids)
    learner_cost = (6 * cell_count + 2) * job.bert.read_config().hidden_size ** 2
    learner_cost *= _FULL_TRAINING_PASSES
    task_count = settings.meta_iterations * (settings.meta_tasks or cell_count)
    batch_count = task_count * settings.meta_inner_steps
    yield _Workload("meta", learner_cost * batch_count * settings.meta_batch_size, batch_count)
    pair_count = settings.epochs * _count_epoch_examples(job, settings.drop_random)
    yield _Workload("finetune", learner_cost * pair_count, pair_count / settings.batch_size)


def _list_crcnn_workloads(job: Job[config.CrcnnSettings]) -> Iterator[_Workload]:
    settings = job.settings
    word_size = settings.word_size * len(settings.input_files)
    input_size = settings.window * (word_size + 2 * settings.position_size)
    forward_cost = _count_text_tokens(job) * input_size * settings.units
    training_count = settings.folds + 1 if settings.folds else 1 + settings.refit
    sentence_count = training_count * settings.epochs * len(job.dataset.train)
    yield _Workload("finetune", _ADAPTER_TRAINING_PASSES * forward_cost * sentence_count)


def _count_epoch_examples(job: Job, drop_random: float) -> float:
    return len(job.dataset.train) - drop_random * job.dataset.is_unrelated.sum()


def _count_text_tokens(job: Job) -> float:
    """Returns the approximate mean number of tokens in an example's terms or sentence."""
    columns = [job.dataset.train[role] for role in ROLES[job.dataset.kind]]
    return sum(max(1, column.str.len().mean() / _CHARACTERS_PER_TOKEN) for column in columns)


def _count_encoder_multiplications(job: Job) -> float:
    """Returns the multiply-adds of one example's forward pass."""
    encoder = job.bert.read_config()
    block_size = encoder.hidden_size * (4 * encoder.hidden_size + 2 * encoder.intermediate_size)
    template_count = _TEMPLATE_TOKEN_COUNTS[getattr(job.settings, "constant_tokens", "none")]
    return (_count_text_tokens(job) + template_count) * encoder.num_hidden_layers * block_size
