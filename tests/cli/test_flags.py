"""Parsing flags into typed commands."""

import dataclasses
import os
import subprocess
import sys

import pytest

from keml_tf.cli import commands, flags
from keml_tf.config.registry import OPTION_FIELDS
from tests import samples

BOOLEAN_OPTIONS = [name for name, field in OPTION_FIELDS.items() if type(field.default) is bool]


def parse_command(*arguments):
    return commands.build_command(flags.parse_flags(arguments))


@pytest.mark.parametrize("name", BOOLEAN_OPTIONS)
def test_boolean_option_has_both_forms(name):
    assert parse_command(f"--{name}").options == {name: True}
    assert parse_command(f"--no{name}").options == {name: False}


def test_negated_flag_reaches_the_stored_settings(cli, pairs_file, tmp_path):
    cli("--noboth_orders", stage="kb", dataset=pairs_file, run_dir=tmp_path, kb_size=0)
    assert '"both_orders": false' in (tmp_path / "run.json").read_text()


def test_flags_become_a_typed_command():
    command = parse_command("--stage=predict", "--top_k=2", "--encoding=cp1252", "--all_scores")
    assert command == commands.PredictCommand(top_k=2, encoding="cp1252", all_scores=True)


@pytest.mark.parametrize("command_class", commands.COMMANDS.values())
def test_every_command_field_is_a_flag(command_class):
    names = {field.name for field in dataclasses.fields(command_class)}
    assert names <= flags.COMMAND_FLAGS.keys() | OPTION_FIELDS.keys()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--stage=predict --input=a --input=b", "--input is given 2 times"),
        ("--refit --norefit", "--refit is given 2 times"),
        ("--stage=predict --epochs=3", "--epochs has no effect with --stage=predict"),
        ("--stage=meta --output=x", "--output has no effect with --stage=meta"),
        ("--stage=evaluate --input=a --seed=1", "no effect with --stage=evaluate and --input"),
        ("--stage=train", "value should be one of"),
        ("--stage=score --metric=macro", "--metric must be one of"),
        ("--epochs=many", "invalid literal"),
        ("--epoch=3", "Did you mean --epochs?"),
        ("--reader_version=1", "There is no flag --reader_version"),
        ("--seeds=0-2", "such as 0,1,2"),
        ("pairs.csv", "'pairs.csv' is not a flag"),
    ],
)
def test_invalid_flags_are_refused(arguments, message, run_failing_cli):
    assert message in run_failing_cli(*arguments.split())


def test_help_lists_every_flag(cli):
    help_text = cli("--help").out
    names = [*flags.COMMAND_FLAGS, *OPTION_FIELDS]
    assert [name for name in names if f"\n  --{name}" not in help_text] == []


def test_help_into_a_closed_pipe_prints_no_traceback():
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-m", "keml_tf.main", "--help"]
    result = subprocess.run(command, cwd=samples.ROOT, stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert (result.returncode, result.stderr) == (141, b"")


def test_help_score_and_input_errors_do_not_import_tensorflow(tmp_path):
    labels_file = tmp_path / "labels.txt"
    labels_file.write_text("a\nb\n")
    argument_lists = [
        ["--help"],
        ["--dataset=x"],
        ["--stage=score", f"--gold={labels_file}", f"--input={labels_file}"],
    ]
    code = f"""
import sys
from keml_tf.main import main
print(list(map(main, {argument_lists})), "tensorflow" in sys.modules)
"""
    assert samples.run_python("-c", code).stdout.endswith("[0, 1, 0] False\n")
