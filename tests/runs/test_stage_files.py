import os
import time

import pytest

from keml_tf.common import files
from keml_tf.config import KemlSettings
from keml_tf.runs import manifest, stage_files


def test_stage_seconds_sum_its_attempts_without_the_pauses(tmp_path):
    run = manifest.Run(tmp_path, KemlSettings(), None, None, [], None, "weighted")

    def save_checkpoint_and_stop():
        files.write_text(run.get_checkpoint_directory("meta") / "checkpoint", "")
        for name, age_in_hours in ("meta.seconds", 5), ("meta/checkpoint", 4):
            os.utime(tmp_path / "unfinished" / name, (0, time.time() - 3600 * age_in_hours))
        raise KeyboardInterrupt

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            stage_files.run_stage(run, "meta", save_checkpoint_and_stop)
    stage_files.run_stage(run, "meta", dict)
    assert run.stages["meta"]["seconds"] == pytest.approx(2 * 3600, abs=60)
    assert not (tmp_path / "unfinished").exists()


@pytest.mark.parametrize("directory", [".", "unfinished", "embed", "embed/second_bert"])
def test_finished_stage_removes_partially_written_files(directory, tmp_path):
    run = manifest.Run(tmp_path, KemlSettings(), None, None, [], None, "weighted")
    files.write_text(tmp_path / directory / ".vectors.abc.partial/vectors", "truncated")
    files.write_text(tmp_path / "embed/second_bert/vectors", "whole")
    stage_files.run_stage(run, "embed", dict)
    assert not list(tmp_path.rglob("*.partial"))
    assert (tmp_path / "embed/second_bert/vectors").read_text() == "whole"
