import json

import numpy as np
import pytest

import keml_tf
from keml_tf.runs import manifest


def test_seeds_share_a_split_and_are_summarized(
    sentences_file, toy_bert, cli, run_failing_cli, tmp_path
):
    options = {"model": "crcnn", "bert": toy_bert, "units": 4, "epochs": 1, "refit": False}
    summary = keml_tf.train(sentences_file, tmp_path, seeds=[3, 5], **options)
    runs = [manifest.load_run(tmp_path / name) for name in ("seed3", "seed5")]
    f1s = [json.loads((run.directory / "metrics.json").read_text())["test"]["f1"] for run in runs]
    assert runs[0].inputs == runs[1].inputs
    assert runs[0].stages["finetune"]["files"] != runs[1].stages["finetune"]["files"]
    assert summary.test_f1 == {3: f1s[0], 5: f1s[1]}
    assert summary.mean == pytest.approx(np.mean(f1s))
    assert summary.standard_deviation == pytest.approx(np.std(f1s, ddof=1))
    assert cli(run_dir=tmp_path, seeds="3,5").out == f"{summary}\n"
    assert "one of its subdirectories" in run_failing_cli(
        stage="predict", run_dir=tmp_path, input="x"
    )


def test_added_seed_takes_the_data_set_and_settings_of_the_others(pairs_file, cli, tmp_path):
    cli(stage="kb", dataset=pairs_file, run_dir=tmp_path, seeds="0,1", kb_size=0)
    cli(stage="kb", run_dir=tmp_path, seeds="0,1,2")
    run = manifest.load_run(tmp_path / "seed2")
    assert (run.dataset, run.settings.kb_size, run.settings.seed) == (str(pairs_file), 0, 2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"seeds": "0"}, "two or more different seeds"),
        ({"seeds": "1,1"}, "two or more different seeds"),
        ({"seeds": "0,-1"}, "must be at least 0"),
        ({"seeds": "0,1", "seed": 2}, "--seed has no effect with --seeds"),
    ],
    ids=str,
)
def test_invalid_seeds_are_refused(flags, message, run_failing_cli, tmp_path):
    assert message in run_failing_cli(run_dir=tmp_path, **flags)
    assert list(tmp_path.iterdir()) == []
