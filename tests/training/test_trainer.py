import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from keml_tf import UserError
from keml_tf.config import KemlSettings, RuntimeOptions
from keml_tf.runs.manifest import Run
from keml_tf.runtime.batched_inference import BatchedInference
from keml_tf.runtime.dropout import StatelessDropout
from keml_tf.runtime.tracing import CachedConcreteFunction
from keml_tf.training import optimizers, schedules, trainer
from keml_tf.training.task import TrainingTask
from tests import samples

EPOCHS = [[np.arange(3)] * 4] * 3
EMA = schedules.compute_ema_coefficients(0.9, EPOCHS)


class LinearTask(TrainingTask):
    """Fits a linear model through dropout, and can stop or diverge at a given step."""

    def __init__(self, f1_scores=(), stop_step=0, nan_step=0, epochs=EPOCHS, **options):
        dense = tf_keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")
        model = tf_keras.Sequential([StatelessDropout(0.5, 0, input_shape=[4]), dense])
        schedule = schedules.Schedule(epochs, np.full(12, 0.1), options.pop("averaging", None))
        super().__init__(model, optimizers.build_adam(), schedule, **options)
        self.f1_scores, self.stop_step, self.nan_step = list(f1_scores), stop_step, nan_step
        self.before_steps, self.validated = [], []

    def build_batch(self, example_indices, step):
        if step == self.stop_step:
            raise KeyboardInterrupt
        self.before_steps.append(self.model.get_weights()[0])
        return np.full((len(example_indices), 4), np.nan if step == self.nan_step else 1, "f4")

    def compute_losses(self, batch):
        return {"loss": self.model(batch, training=True)[:, 0] ** 2}

    def compute_validation_f1(self):
        self.validated.append(self.model.get_weights()[0])
        return self.f1_scores.pop(0) if self.f1_scores else None


@pytest.fixture
def train_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)

    def train(task, name="run", seed=0, **options):
        run = Run(tmp_path / name, KemlSettings(seed=seed), None, None, [], None, "weighted")
        task.metadata = trainer.train_task(task, run, RuntimeOptions(**options), "finetune")
        return task.model.get_weights()[0].tolist()

    return train


@pytest.mark.parametrize("stop_step", [3, 5, 12])
def test_resuming_changes_nothing(stop_step, train_weights):
    whole = train_weights(LinearTask(averaging=EMA), "whole")
    with pytest.raises(KeyboardInterrupt):
        train_weights(LinearTask(averaging=EMA, stop_step=stop_step))
    resumed = LinearTask(averaging=EMA)
    assert (
        train_weights(resumed)
        == whole
        != train_weights(LinearTask(averaging=EMA), "other seed", seed=1)
    )
    assert len(resumed.before_steps) == 13 - stop_step


def test_the_best_epoch_is_kept(train_weights):
    task = LinearTask([0.2, 0.9, 0.5], keep_best=True)
    assert train_weights(task) == task.validated[1].tolist() != task.validated[2].tolist()
    assert task.metadata == {"epoch": 2, "val_f1": 0.9}


def test_the_average_is_validated_without_affecting_training(train_weights):
    plain, averaged = LinearTask(), LinearTask(averaging=EMA)
    train_weights(plain, "plain")
    train_weights(averaged)
    np.testing.assert_array_equal(plain.before_steps, averaged.before_steps)
    np.testing.assert_allclose(
        averaged.validated[0], np.mean(plain.before_steps[1:5], axis=0), 1e-6
    )


def test_the_mean_of_the_last_steps_is_kept(train_weights):
    plain = LinearTask()
    last = train_weights(plain, "plain")
    kept = train_weights(
        LinearTask(
            averaging=schedules.compute_tail_average_coefficients(0.5, EPOCHS, sample_count=3)
        )
    )
    after_steps_8_10_12 = [plain.before_steps[8], plain.before_steps[10], last]
    np.testing.assert_allclose(kept, np.mean(after_steps_8_10_12, axis=0), 1e-6)


def test_nan_stops_the_run_and_keeps_the_good_checkpoint(train_weights):
    with pytest.raises(UserError, match="diverged at step 6"):
        train_weights(LinearTask(nan_step=6))
    assert train_weights(LinearTask()) == train_weights(LinearTask(), "whole")


def test_a_damaged_checkpoint_is_named_and_unchanged(train_weights, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train_weights(LinearTask(stop_step=6))
    checkpoint_directory = tmp_path / "run/unfinished"
    (data,) = checkpoint_directory.rglob("*.data-*")
    good = data.read_bytes()
    for damaged in (
        good[: len(good) // 2],
        bytes([good[0] ^ 1]) + good[1:],
        good[:60] + bytes(40) + good[100:],
    ):
        data.write_bytes(damaged)
        before = samples.compute_checksums(checkpoint_directory)
        with pytest.raises(UserError, match="is damaged"):
            train_weights(LinearTask())
        assert samples.compute_checksums(checkpoint_directory) == before


@pytest.mark.parametrize("steps", [1, 4])
def test_a_profile_is_written_only_on_request(steps, train_weights, tmp_path):
    train_weights(LinearTask(), "plain")
    train_weights(LinearTask(epochs=[[np.arange(3)] * steps] * min(steps, 3)), profile=True)
    (profile,) = tmp_path.rglob("*.xplane.pb")
    assert profile.is_relative_to(tmp_path / "run/tensorboard/finetune/plugins/profile")
    assert b"ResourceApplyAdam" in profile.read_bytes()


def test_rates_rise_then_fall():
    rates = schedules.compute_linear_rates(1.0, [[None] * 9], warmup_fraction=2 / 9)
    np.testing.assert_allclose(rates, [0.5, 1, *np.arange(7, 0, -1) / 8])


def test_no_shape_retraces():
    traces = []
    function = CachedConcreteFunction(
        lambda ids, vectors: traces.append(1) or tf.size(ids) + tf.size(vectors)
    )
    sizes = [int(function(np.ones((n, n + 1), "i4"), np.ones((n, 3), "f4"))) for n in (1, 2, 5)]
    assert (sizes, traces) == ([5, 12, 45], [1])


def test_inference_batches_are_bounded_by_tokens():
    sizes = []
    joined = BatchedInference(tf.identity)(
        lambda indices: sizes.append(len(indices)) or indices, np.arange(50), np.full(50, 500)
    )
    assert (joined.tolist(), max(sizes)) == (list(range(50)), 5)
