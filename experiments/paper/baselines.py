"""Concat and Diff: logistic regression on x ⊕ y or x − y, with CR-CNN's static word vectors."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from experiments import benchmarks, record, word_vectors
from keml_tf.config import CrcnnSettings
from keml_tf.metrics import classification

INVERSE_PENALTIES = (0.01, 0.1, 1.0, 10.0)  # scikit-learn's C, chosen on the validation set


def run_baseline(dataset_name: str, system: str, stem: Path) -> None:
    """Fits `system`, which is concat or diff, and writes its result files at `stem`."""
    start_time = time.monotonic()
    dataset = benchmarks.load_benchmark(dataset_name)
    train_features = _compute_features(dataset.train, system)
    val_features = _compute_features(dataset.val, system)
    label_ids = dataset.encode_labels(dataset.train)
    models = [
        LogisticRegression(C=inverse_penalty, max_iter=1000).fit(train_features, label_ids)
        for inverse_penalty in INVERSE_PENALTIES
    ]
    val_f1s = [dataset.compute_validation_f1(model.predict(val_features)) for model in models]
    best_model = models[int(np.argmax(val_f1s))]

    predicted_ids = best_model.predict(_compute_features(dataset.test, system))
    predicted = [dataset.labels[label_id] for label_id in predicted_ids]
    gold = dataset.test.label.tolist()
    report = classification.score_labels(gold, predicted, dataset.metric, dataset.none_label)
    metadata = {
        "val_f1": max(val_f1s),
        "test_f1": report.overall.f1,
        "wall_seconds": {"all": round(time.monotonic() - start_time, 1)},
        "settings": {
            "C": best_model.C,
            "bert": CrcnnSettings.bert,
            "word_size": CrcnnSettings.word_size,
        },
    }
    record.write_result(stem, predicted, metadata)


def _compute_features(pairs: pd.DataFrame, system: str) -> np.ndarray:
    embed_terms = word_vectors.load_piece_vectors(CrcnnSettings.bert)
    x = embed_terms(pairs.x.str.replace("_", " ").tolist())
    y = embed_terms(pairs.y.str.replace("_", " ").tolist())
    return np.hstack([x, y]) if system == "concat" else x - y
