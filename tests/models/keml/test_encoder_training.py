import numpy as np
import pandas as pd
import pytest

from keml_tf.config import KemlSettings
from keml_tf.data.model_files import ModelFiles
from keml_tf.models.keml.encoder_training import EncoderTask
from keml_tf.training.train_step import TrainStep
from tests import samples

TRIPLES = pd.DataFrame({"x": list("abcdefg"), "y": list("hijklmn"), "label": "hypernym"})


def build_task(toy_bert, none_label="random", **settings):
    dataset = samples.build_dataset(samples.build_toy_pairs(), none_label=none_label)
    return EncoderTask(KemlSettings(**settings), dataset, TRIPLES, ModelFiles(toy_bert))


def test_epochs_repeat_the_training_set_and_share_one_pass_over_wordnet(toy_bert):
    schedule = build_task(toy_bert, encoder_epochs=3, encoder_drop_random=0.75).schedule
    epochs = [np.concatenate(epoch) for epoch in schedule.epochs]
    is_random = (samples.build_toy_pairs().label == "random").to_numpy()
    counts = np.bincount(np.concatenate(epochs))
    assert counts[144:].tolist() == [1] * len(TRIPLES)
    assert set(counts[:144][~is_random]) == {3}
    assert [is_random[indices[indices < 144]].sum() for indices in epochs] == [12, 12, 12]
    assert (counts[:144][is_random] > 0).sum() > 12  # each epoch samples other random pairs


def test_sampled_random_pairs_have_only_the_binary_loss(toy_bert):
    task = build_task(toy_bert, none_label=None, encoder_epochs=1)
    batch = task.build_batch(np.concatenate(task.schedule.batches), 1)
    assert batch.is_random.sum() > 0
    assert (batch.label_ids == -1).tolist() == batch.is_random.tolist()


@pytest.mark.parametrize(
    ("loss", "precision", "is_updated"),
    [
        ("multi", "float32", [1, 1, 1, 0]),
        ("binary", "bfloat16", [0, 0, 0, 1]),
        ("full", "float16", [1] * 4),
    ],
)
def test_each_loss_trains_its_own_head(loss, precision, is_updated, toy_bert):
    task = build_task(toy_bert, encoder_loss=loss, precision=precision)
    train_step = TrainStep(task)
    for step in range(1, 5):  # float16 skips steps until its loss scale fits
        train_step(np.arange(10), step)
    assert (task.model.head_bias.numpy() != 0).tolist() == is_updated
