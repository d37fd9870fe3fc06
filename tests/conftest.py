import os
import shutil
from pathlib import Path

import hypothesis
import pytest

import keml_tf
from keml_tf.common import process
from keml_tf.main import main

process.configure_process()
# Toy models take XLA far longer to compile than to run.
os.environ["XLA_FLAGS"] = "--xla_cpu_opt_preset=fast_compile --xla_backend_optimization_level=0"

from tests import samples  # noqa: E402 (imports TensorFlow, which reads those settings)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
hypothesis.settings.load_profile("seeded")

SLOW_FILES = {
    "test_dask",
    "test_export",
    "test_interruptions",
    "test_paper",
    "test_replicas",
    "test_stored_runs",
    "test_train_step",
}


def pytest_collection_modifyitems(items):
    """The slow files start first, so that no process is left to finish one alone."""
    items.sort(key=lambda item: item.path.stem not in SLOW_FILES)


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("KEML_DATA_DIR"):
        pytest.skip("needs the benchmarks; set KEML_DATA_DIR to their directory")
    return Path(os.environ["KEML_DATA_DIR"])


@pytest.fixture(scope="session")
def tiny_bert():
    from keml_tf.data import model_files

    return model_files.fetch_model(samples.TINY_BERT)


@pytest.fixture(scope="session")
def toy_bert(tmp_path_factory):
    return samples.write_toy_bert(tmp_path_factory.mktemp("toy_bert"))


@pytest.fixture(scope="session")
def toy_roberta(tmp_path_factory):
    return samples.write_toy_roberta(tmp_path_factory.mktemp("toy_roberta"))


@pytest.fixture(scope="session")
def bert_without_dropout(tmp_path_factory):
    rates = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    return samples.write_toy_bert(tmp_path_factory.mktemp("bert_without_dropout"), **rates)


@pytest.fixture(scope="session")
def pairs_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "pairs.csv"
    samples.build_toy_pairs().to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def sentences_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "sentences.tsv"
    samples.build_toy_sentences().to_csv(path, sep="\t", index=False)
    return path


@pytest.fixture(scope="session")
def keml(tmp_path_factory, pairs_file, toy_bert):
    directory = tmp_path_factory.mktemp("runs") / "keml"
    return keml_tf.train(pairs_file, directory, bert=toy_bert, **samples.QUICK_KEML)


@pytest.fixture(scope="session")
def crcnn(tmp_path_factory, sentences_file, toy_bert):
    directory = tmp_path_factory.mktemp("runs") / "crcnn"
    return keml_tf.train(sentences_file, directory, bert=toy_bert, **samples.QUICK_CRCNN)


@pytest.fixture(scope="session")
def template(tmp_path_factory, pairs_file, toy_roberta):
    directory = tmp_path_factory.mktemp("runs") / "template"
    return keml_tf.train(pairs_file, directory, bert=toy_roberta, **samples.QUICK_TEMPLATE)


@pytest.fixture(scope="session")
def markers(tmp_path_factory, sentences_file, toy_roberta):
    directory = tmp_path_factory.mktemp("runs") / "markers"
    return keml_tf.train(sentences_file, directory, bert=toy_roberta, **samples.QUICK_MARKERS)


@pytest.fixture
def keml_copy(keml, tmp_path):
    return Path(shutil.copytree(keml.run.directory, tmp_path / "copy"))


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process; returns its standard output and error."""

    def run(*arguments, status=0, **flags):
        capsys.readouterr()
        returned = main([*arguments, *samples.format_flags(flags)])
        output = capsys.readouterr()
        assert returned == status, output.err
        return output

    return run


@pytest.fixture
def run_failing_cli(cli):
    """Runs a command that must fail with one message, and returns it."""

    def run(*arguments, **flags):
        output = cli(*arguments, status=1, **flags)
        assert output.out == ""
        assert output.err.count("Error: ") == 1
        assert output.err.splitlines()[-1].startswith("Error: ")
        return output.err.splitlines()[-1]

    return run
