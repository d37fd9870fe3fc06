"""The documented recipe for Dask, on a local cluster that loses a worker."""

import os
import signal

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask import distributed

from tests import samples

PARTITION_COUNT = 8


def test_each_row_is_predicted_once_although_a_worker_is_killed(template, tmp_path):
    table = samples.build_toy_pairs()[["x", "y"]].reset_index(names="id")
    marker_path, output_directory = tmp_path / "killed", tmp_path / "predictions"

    def kill_worker_once(predictions):
        """Loses a computed partition, and whatever else that worker holds."""
        if len(table) // 2 in predictions.id.to_numpy() and not marker_path.exists():
            marker_path.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return predictions

    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster),
    ):
        pairs = dd.from_pandas(table, npartitions=PARTITION_COUNT)
        meta = template.predict(pairs.head(1))
        predictions = pairs.map_partitions(template.predict, meta=meta)
        predictions = predictions.map_partitions(kill_worker_once, meta=meta)
        predictions.to_parquet(output_directory)

    assert marker_path.exists()
    actual, expected = pd.read_parquet(output_directory), template.predict(table)
    assert actual.id.tolist() == table.id.tolist()
    assert actual.label.tolist() == expected.label.tolist()
    np.testing.assert_allclose(actual.score, expected.score, atol=1e-5)
