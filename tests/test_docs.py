"""Runs the examples of every page in this process, and checks the pages' links.

A page's code blocks run in order, in a directory that has the files of `write_inputs`.

- `sh` and `python` blocks must succeed. They get the bundled `small` in place of `base`.
- `console` blocks (commands after "$ ") and `pycon` blocks (doctest) run on the weights that they
  name, and must print what they show: words exactly, decimals within 0.02, and `...` for any text.
  The output of a model that the page trained itself is not compared.
- A training command is validated as usual, with a toy encoder. Its run is then a copy of the
  session's toy run of the same model.
- Of a shell's commands, only keml-tf and `TEXT_TOOLS` run. Others, such as pip, are ignored.
- After the line `<!-- not run: REASON -->`, a block's flags or syntax are only parsed.
"""

import contextlib
import dataclasses
import doctest
import importlib.util
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import textwrap
import urllib.parse
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

import keml_tf
from experiments import flag_reference
from keml_tf.cli import flags
from keml_tf.data import model_files
from keml_tf.data.benchmarks import BENCHMARKS
from keml_tf.inference import loading
from keml_tf.main import main
from keml_tf.pipeline import job_builder, stage_runner, taxonomy_source
from keml_tf.runs import manifest, pretrained
from tests import samples

PAGES = sorted(
    path
    for pattern in ("*.md", "docs/*.md", "checkpoints/README.md")
    for path in samples.ROOT.glob(pattern)
)
TEXT_TOOLS = {"cat", "cut", "echo", "head", "printf", "sort", "tail"}
TOLERANCE = 0.02
BLOCK = re.compile(
    r"^(?P<marker> *<!-- not run: .+ -->\n)?(?P<indent> *)```(?P<language>\w*)\n"
    r"(?P<code>(?s:.*?))^(?P=indent)```$",
    re.MULTILINE,
)
LINK = re.compile(r"\[(?P<text>[^\]]*)\]\((?P<target>[^)\s]+)\)")
DECIMAL = r"-?\d*\.\d+"
for_each_page = pytest.mark.parametrize(
    "page", PAGES, ids=lambda path: str(path.relative_to(samples.ROOT))
)


class Block(NamedTuple):
    language: str
    code: str
    is_run: bool


def parse_blocks(text):
    return [
        Block(match["language"], textwrap.dedent(match["code"]), not match["marker"])
        for match in BLOCK.finditer(text)
    ]


def parse_pipelines(script):
    """Returns the pipelines of a script, each as a list of its commands' words."""
    pipelines = []
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        pipelines.append([[]])
        for word in lexer:
            if word in ("&&", ";", "&"):
                pipelines.append([[]])
            elif word == "|":
                pipelines[-1].append([])
            else:
                pipelines[-1][-1].append(os.path.expandvars(word))
    return [pipeline for pipeline in pipelines if pipeline[0]]


def get_program_arguments(words):
    """Returns the arguments of a keml-tf command, or None for another."""
    if words[0] == "keml-tf":
        return words[1:]
    if words[1:3] == ["-m", "keml_tf.main"]:
        return words[3:]
    return None


def remove_redirection(words, operator):
    """Removes `operator` and its file from `words`, and returns that file or None."""
    if operator not in words:
        return None
    index = words.index(operator)
    del words[index]
    return Path(words.pop(index))


def run_pipeline(pipeline):
    """Returns the standard error and the standard output of a pipeline."""
    log, text = io.StringIO(), ""
    for words in pipeline:
        input_path, output_path = remove_redirection(words, "<"), remove_redirection(words, ">")
        if input_path:
            text = input_path.read_text("utf-8")
        arguments = get_program_arguments(words)
        if arguments is None:
            text = subprocess.check_output(words, input=text, encoding="utf-8")
        else:
            text = run_program(arguments, text, log)
        if output_path:
            output_path.write_text(text, "utf-8")
            text = ""
    return log.getvalue(), text


def run_program(arguments, input_text, log):
    input_path, output_path = Path(".stdin"), Path(".stdout")  # files, since it selects on stdin
    input_path.write_text(input_text, "utf-8")
    with (
        input_path.open(encoding="utf-8") as stdin,
        output_path.open("w", encoding="utf-8") as stdout,
        mock.patch("sys.stdin", stdin),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(log),
    ):
        status = main(arguments)
    assert status == 0, f"keml-tf {shlex.join(arguments)}\n{log.getvalue()}"
    return output_path.read_text("utf-8")


def is_runnable(pipeline):
    return all(
        words[0] in TEXT_TOOLS or get_program_arguments(words) is not None for words in pipeline
    )


def check_command_syntax(words):
    arguments = get_program_arguments(words)
    if arguments is not None and "--help" not in arguments:
        flags.parse_flags([argument for argument in arguments if argument.startswith("--")])
    elif words[1:2] == ["-m"] and words[2].startswith("experiments"):
        assert importlib.util.find_spec(words[2]), shlex.join(words)


def matches_output(expected, actual):
    """Compares two texts, apart from whitespace, `...` and the rounding of decimals."""
    pattern, expected_values = "", []
    for token in re.findall(rf"\.\.\.|{DECIMAL}|\S", expected):
        if token == "...":
            pattern += ".*?"
        elif re.fullmatch(DECIMAL, token):
            pattern += rf"\s*({DECIMAL}(?:e-\d+)?)"
            expected_values.append(float(token))
        else:
            pattern += rf"\s*{re.escape(token)}"
    match = re.fullmatch(pattern, actual.strip(), re.DOTALL)
    if match is None:
        return False
    return list(map(float, match.groups())) == pytest.approx(expected_values, abs=TOLERANCE)


def write_inputs(directory):
    """Writes the files that the pages assume their reader to have."""
    pairs = samples.build_toy_pairs()
    for name in "my_pairs", "first", "second", "more_labelled":
        pairs.to_csv(directory / f"{name}.csv", index=False)
    pairs[["x", "y"]].head(5).to_csv(directory / "new_pairs.csv", index=False)
    pairs[["x", "y"]].to_csv(directory / "huge.tsv", sep="\t", index=False)
    samples.build_toy_sentences().to_csv(directory / "my_sentences.csv", index=False)

    links = [("plant", "life"), ("animal", "life"), ("optics", "life")]
    links += [(thing, "plant") for thing in samples.TERMS[:4]]
    links += [(thing, "animal") for thing in samples.TERMS[4:]]
    lines = ["@prefix skos: <http://www.w3.org/2004/02/skos/core#> ."]
    lines.append('<urn:life> a skos:Concept ; skos:prefLabel "life"@en .')
    for child, parent in links:
        lines.append(
            f'<urn:{child}> a skos:Concept ; skos:prefLabel "{child}"@en ; '
            f"skos:broader <urn:{parent}> ."
        )
    (directory / "physh_skos_compat.ttl").write_text("\n".join(lines))
    decision = {"decision": "accept", "action": "add", "child": "yew", "parent": "plant"}
    (directory / "decisions.json").write_text(json.dumps([decision]))
    (directory / "experiments").symlink_to(samples.ROOT / "experiments")


class PageRunner(doctest.OutputChecker):
    """Runs one page's blocks, with the substitutions that the module's docstring lists."""

    def __init__(self, request, monkeypatch, toy_runs, classifiers):
        self._request = request
        self._toy_runs = toy_runs
        self._classifiers = classifiers
        self._namespace = {"__name__": "__main__"}
        self._compares_output = False
        self._has_used_toy_run = False
        self._load_pretrained_run = pretrained.load_pretrained_run
        self._load_classifier = loading.load_classifier
        monkeypatch.setattr(pretrained, "load_pretrained_run", self._substitute_pretrained_run)
        monkeypatch.setattr(loading, "load_classifier", self._get_cached_classifier)
        monkeypatch.setattr(stage_runner, "run_stages", self._substitute_training)

    def run_block(self, block):
        self._compares_output = block.language in ("console", "pycon")
        self._has_used_toy_run = False
        if block.language == "python":
            code = compile(block.code, "<page>", "exec")
            if block.is_run:
                exec(code, self._namespace)
        elif block.language == "pycon" and block.is_run:
            self._run_doctest(block.code)
        elif block.language == "sh":
            self._run_script(block.code, block.is_run)
        elif block.language == "console":
            for example in re.split(r"^\$ ", block.code.replace("\\\n", " "), flags=re.M)[1:]:
                script, _, expected = example.partition("\n")
                self._run_script(script, block.is_run, expected)

    def check_output(self, want, got, optionflags=0):
        return self._has_used_toy_run or matches_output(want, got)

    def copy_toy_run(self, model, directory):
        assert directory.resolve().is_relative_to(Path.cwd()), "An example needs a relative run_dir"
        shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree(self._toy_runs[model].directory, directory)
        return manifest.load_run(directory)

    def _run_script(self, script, is_run, expected=""):
        if is_run and "$KEML_DATA_DIR" in script:
            self._request.getfixturevalue("data_dir")
        log = output = ""
        for pipeline in parse_pipelines(script):
            for words in pipeline:
                check_command_syntax(words)
            if is_run and is_runnable(pipeline):
                log, output = run_pipeline(pipeline)
        if is_run and expected.strip():
            is_equal = any(self.check_output(expected, text) for text in (output, log + output))
            assert is_equal, f"$ {script}\nprints:\n{log}{output}"

    def _run_doctest(self, code):
        test = doctest.DocTestParser().get_doctest(code, self._namespace, "page", None, 0)
        report = io.StringIO()
        runner = doctest.DocTestRunner(checker=self, verbose=False)
        results = runner.run(test, out=report.write, clear_globs=False)
        assert results.failed == 0, report.getvalue()
        self._namespace.update(test.globs)

    def _substitute_pretrained_run(self, name):
        if name == "base" and not self._compares_output:
            name = "small"
        return self._load_pretrained_run(name)

    def _get_cached_classifier(self, run):
        self._has_used_toy_run |= not pretrained.is_bundled(run)
        key = (*run.stages["finetune"]["files"].values(), run.settings.precision)
        if key not in self._classifiers:
            self._classifiers[key] = self._load_classifier(run)
        return self._classifiers[key]

    def _substitute_hub_model(self, name, revision=""):
        is_directory = Path(name).is_dir()
        directory = Path(name) if is_directory else self._request.getfixturevalue("toy_bert")
        return model_files.ModelFiles(directory)

    def _substitute_training(self, request):
        self._has_used_toy_run = True
        if isinstance(request.source, str) and request.source in BENCHMARKS.keys() - {"wordnet"}:
            self._request.getfixturevalue("data_dir")
        request = taxonomy_source.resolve_taxonomy(request)
        stored_run = manifest.find_run(request.run_directory) if request.source is None else None
        with mock.patch.object(model_files, "fetch_model", self._substitute_hub_model):
            settings = job_builder.build_job(request, stored_run).settings
        run = self.copy_toy_run(settings.model, request.run_directory)
        run.settings = dataclasses.replace(run.settings, seed=settings.seed)
        run.save()
        return run


@pytest.fixture(scope="module")
def toy_runs(keml, crcnn, template, markers):
    return {model.run.settings.model: model.run for model in (keml, crcnn, template, markers)}


@pytest.fixture(scope="module")
def classifiers():
    return {}


@for_each_page
def test_examples_run(page, request, monkeypatch, toy_runs, classifiers, tmp_path):
    text = page.read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    write_inputs(tmp_path)
    runner = PageRunner(request, monkeypatch, toy_runs, classifiers)
    if "runs/mine" in text:
        runner.copy_toy_run("template", tmp_path / "runs/mine")
    for block in parse_blocks(text):
        runner.run_block(block)


@pytest.mark.parametrize(
    ("expected", "actual", "is_match"),
    [
        ("oak  tree  hypernym  0.97", "oak\ttree\thypernym\t0.9812\n", True),
        ("oak tree hypernym 0.97", "oak tree hypernym 0.94", False),
        ("oak tree hypernym 0.97", "oak tree hyponym 0.97", False),
        ("a\n...\nF1 0.5", "a\nb 0.1\nF1 0.51", True),
        ("a", "a\nb", False),
    ],
)
def test_output_comparison(expected, actual, is_match):
    assert matches_output(expected, actual) == is_match


def list_anchors(page):
    """Returns the anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.+)$", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@for_each_page
def test_relative_links_resolve(page):
    broken_links = []
    for link in LINK.finditer(BLOCK.sub("", page.read_text("utf-8"))):
        url = urllib.parse.urlsplit(link["target"])
        if url.scheme:
            continue
        path = page.parent / url.path if url.path else page
        symbol = re.fullmatch(r"`(?:\w+\.)*(\w+)`", link["text"])
        is_valid = path.exists()
        if is_valid and url.fragment:
            is_valid = url.fragment in list_anchors(path)
        elif is_valid and symbol and path.suffix == ".py" and symbol[1] != "py":
            is_valid = bool(re.search(rf"(def|class) {symbol[1]}\b", path.read_text("utf-8")))
        if not is_valid:
            broken_links.append(link[0])
    assert broken_links == []


def test_flag_reference_is_current():
    remedy = "Run: python -m experiments.flag_reference"
    assert flag_reference.PAGE.read_text("utf-8") == flag_reference.format_page(), remedy


def test_api_reference_names_every_public_object():
    page = (samples.ROOT / "docs/api.md").read_text("utf-8")
    methods = [name for name in vars(keml_tf.Predictor) if not name.startswith("_")]
    assert [name for name in [*keml_tf.__all__, *methods] if f"`{name}" not in page] == []


def test_file_reference_names_every_stored_key(template):
    page = (samples.ROOT / "docs/files.md").read_text("utf-8")
    run = json.loads((template.run.directory / "run.json").read_bytes())
    metrics = json.loads((template.run.directory / "metrics.json").read_bytes())
    keys = [*run, *manifest.StageRecord.__annotations__, *metrics, *metrics["test"]]
    assert [key for key in keys if f"`{key}`" not in page] == []
