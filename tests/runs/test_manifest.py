"""Reading run.json, of this and of earlier formats."""

import json
import shutil
from pathlib import Path

import pytest

from keml_tf import UserError
from keml_tf.runs import manifest
from tests import samples

STORED_RUNS = samples.ROOT / "tests/stored_runs"


def write_edited_manifest(source_directory, directory, edit):
    content = json.loads((source_directory / "run.json").read_text())
    edit(content)
    (directory / "run.json").write_text(json.dumps(content))


@pytest.mark.parametrize("name", ["/etc/passwd", "../secret", "finetune/../../secret"])
def test_file_outside_the_run_is_refused(name, tmp_path):
    def add_file(content):
        content["stages"]["finetune"]["files"][name] = "0"

    write_edited_manifest(STORED_RUNS / "4/keml", tmp_path, add_file)
    with pytest.raises(UserError, match="a file outside the run"):
        manifest.load_run(tmp_path)


def test_stage_outside_the_run_is_refused(tmp_path):
    def add_stage(content):
        content["stages"]["../../other"] = {"files": {}}

    write_edited_manifest(STORED_RUNS / "4/keml", tmp_path, add_stage)
    with pytest.raises(UserError, match="unknown stage"):
        manifest.load_run(tmp_path)


def test_newer_format_is_refused(tmp_path):
    write_edited_manifest(STORED_RUNS / "4/keml", tmp_path, lambda c: c.update(format_version=99))
    with pytest.raises(UserError, match="Upgrade keml_tf"):
        manifest.load_run(tmp_path)


@pytest.mark.parametrize("name", ["1/keml", "2/crcnn", "3/template", "4/markers", "4/template"])
def test_migration_keeps_the_reader_and_metric_and_survives_saving(name, tmp_path):
    shutil.copy(STORED_RUNS / name / "run.json", tmp_path)
    stored_metric = json.loads((tmp_path / "run.json").read_text())["metric"]
    run = manifest.load_run(tmp_path)
    assert (run.settings.reader_version, run.metric) == (1, stored_metric)
    run.save()
    assert json.loads((tmp_path / "run.json").read_text())["format_version"] == 5
    assert manifest.load_run(tmp_path) == run


@pytest.mark.parametrize(("version", "expected"), [(1, "float32"), (2, "auto")])
def test_auto_precision_was_float32_in_format_1(version, expected, tmp_path):
    source_directory = STORED_RUNS / f"{version}/keml"
    write_edited_manifest(
        source_directory, tmp_path, lambda c: c["settings"].update(precision="auto")
    )
    assert manifest.load_run(tmp_path).settings.precision == expected


@pytest.mark.parametrize(("version", "expected"), [(3, (False, 0.0)), (4, (True, 0.5))])
def test_format_3_has_neither_both_orders_nor_averaging(version, expected):
    settings = manifest.load_run(STORED_RUNS / f"{version}/template").settings
    assert (settings.both_orders, settings.averaged_steps) == expected


def test_run_holds_only_formats_without_code(keml, crcnn):
    records = [*keml.run.stages.values(), *crcnn.run.stages.values()]
    suffixes = {Path(name).suffix for record in records for name in record["files"]}
    assert suffixes == {".json", ".safetensors", ".tsv", ".txt"}


def test_weights_have_the_same_permissions_as_the_manifest(keml):
    paths = [keml.run.directory / "run.json", *keml.run.directory.rglob("*.safetensors")]
    assert len({path.stat().st_mode for path in paths}) == 1
