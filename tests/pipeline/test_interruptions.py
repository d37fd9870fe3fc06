"""Training in a subprocess that is killed, interrupted or out of disk space."""

import random
import resource
import signal
import subprocess
import sys
import time

import pytest

from keml_tf.runs import manifest
from tests import samples

TIMEOUT_SECONDS = 180
MAIN_WITH_CHECKPOINT_AFTER_EVERY_STEP = """
import sys
from keml_tf import main
main.process.configure_process()
from keml_tf.training import trainer
assert trainer.CHECKPOINT_SECONDS
trainer.CHECKPOINT_SECONDS = 0
sys.exit(main.main())
"""


def start_training(model, run_directory, **popen_options):
    run = model.run
    flags = {"dataset": run.dataset, "run_dir": run_directory, "bert": run.settings.bert}
    flags |= getattr(samples, f"QUICK_{run.settings.model.upper()}")
    return subprocess.Popen(
        [sys.executable, "-c", MAIN_WITH_CHECKPOINT_AFTER_EVERY_STEP, *samples.format_flags(flags)],
        cwd=samples.ROOT,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        **popen_options,
    )


def wait_until_any_exists(process, *paths):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not any(path.exists() for path in paths) and process.poll() is None:
        if time.monotonic() > deadline:
            process.kill()
            pytest.fail(f"None of {paths} exists after {TIMEOUT_SECONDS} seconds.")
        time.sleep(0.005)


@pytest.mark.parametrize(
    ("name", "stages"),
    [("keml", "encoder meta finetune"), ("crcnn", "finetune"), ("template", "encoder finetune")],
)
def test_killed_run_resumes_to_the_same_predictions(name, stages, request, tmp_path):
    uninterrupted_model = request.getfixturevalue(name)
    rng = random.Random(0)
    log = ""
    for stage in stages.split():
        with start_training(uninterrupted_model, tmp_path) as process:
            checkpoint = tmp_path / "unfinished" / stage / "checkpoint"
            wait_until_any_exists(process, checkpoint, tmp_path / stage)
            time.sleep(rng.uniform(0, 0.02 if stage == "meta" else 0.3))
            process.kill()
            log += process.stderr.read()
        assert process.returncode == -signal.SIGKILL, log
    with start_training(uninterrupted_model, tmp_path) as process:
        log += process.stderr.read()
    assert process.returncode == 0, log
    assert "Resuming stage" in log
    assert "tensorflow" not in log.lower()
    assert "cuda" not in log.lower()
    expected = (uninterrupted_model.run.directory / "predictions.tsv").read_text()
    assert (tmp_path / "predictions.tsv").read_text() == expected
    assert not list(tmp_path.rglob("*.partial"))


def test_full_disk_and_interrupt_name_the_remedy(crcnn, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    with start_training(crcnn, tmp_path, preexec_fn=limit_file_size) as process:
        log = process.stderr.read()
    assert process.returncode == 1, log
    assert "disk space" in log
    assert "Traceback" not in log
    assert list(manifest.load_run(tmp_path).stages) == ["embed"]

    def enable_interrupts():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with start_training(crcnn, tmp_path, preexec_fn=enable_interrupts) as process:
        wait_until_any_exists(process, tmp_path / "unfinished/finetune/checkpoint")
        process.send_signal(signal.SIGINT)
        log = process.stderr.read()
    assert process.returncode == 130, log
    assert "Traceback" not in log
    assert "resumes from its last checkpoint" in log
    assert f"--run_dir={tmp_path}" in log
