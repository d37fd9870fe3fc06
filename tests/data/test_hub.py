"""`fetch_model` against a mock of the Hugging Face hub on the loopback interface."""

import hashlib
import http.server
import json
import shutil
import threading
import urllib.parse

import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import constants

from keml_tf.data.model_files import fetch_model
from keml_tf.errors import UserError

NAME = "owner/model"
FIRST_COMMIT, SECOND_COMMIT = "1" * 40, "2" * 40


def serialize_weights(**values):
    return safetensors.numpy.save({name: np.float32([value]) for name, value in values.items()})


class MockHub(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), MockHubHandler)
        self.files = {
            "config.json": b'{"model_type": "bert"}',
            "tokenizer_config.json": b'{"do_lower_case": false}',
            "vocab.txt": b"[CLS]\n[SEP]\n[UNK]\n",
            "model.safetensors": serialize_weights(bias=1),
            "pytorch_model.bin": b"unused",
        }
        self.files_by_commit = {FIRST_COMMIT: self.files}
        self.is_gated = False
        self.requested_paths = []

    def publish_second_commit(self):
        weights = {"model.safetensors": serialize_weights(bias=2)}
        self.files_by_commit[SECOND_COMMIT] = self.files | weights

    def list_requested_files(self):
        return {path.split("/")[-1] for path in self.requested_paths if "/resolve/" in path}

    def stop(self):
        self.shutdown()
        self.server_close()


class MockHubHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path = urllib.parse.urlsplit(self.path).path
        self.server.requested_paths.append(path)
        owner, model, *rest = path.removeprefix("/api/models").strip("/").split("/")
        action, revision, *file_path = rest or ["revision", "main"]
        commit = max(self.server.files_by_commit) if revision == "main" else revision
        files = self.server.files_by_commit.get(commit)
        if f"{owner}/{model}" != NAME:
            self.respond(401, headers={"X-Error-Code": "RepoNotFound"})
        elif files is None:
            self.respond(404, headers={"X-Error-Code": "RevisionNotFound"})
        elif action == "revision":
            self.respond(200, json.dumps({"id": NAME, "sha": commit}).encode())
        elif action == "tree":
            listing = [
                {"type": "file", "path": name, "size": len(body), "oid": compute_etag(body)}
                for name, body in files.items()
            ]
            self.respond(200, json.dumps(listing).encode())
        elif self.server.is_gated:
            self.respond(401, headers={"X-Error-Code": "GatedRepo"})
        else:
            body = files[file_path[0]]
            self.respond(200, body, {"X-Repo-Commit": commit, "ETag": compute_etag(body)})

    def do_HEAD(self):
        self.do_GET()

    def respond(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def compute_etag(body):
    return hashlib.sha1(body).hexdigest()


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = MockHub()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    url_template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url_template)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    yield server
    server.stop()


def test_download_records_the_commit_and_skips_unused_files(hub):
    hub.files |= {"vocab.json": b"{}", "merges.txt": b"a b"}
    assert fetch_model(NAME).revision == FIRST_COMMIT
    expected = {"config.json", "tokenizer_config.json", "vocab.txt", "model.safetensors"}
    assert hub.list_requested_files() == expected


@pytest.mark.parametrize("revision", ["", FIRST_COMMIT])
def test_cached_model_sends_no_request(hub, revision):
    expected = fetch_model(NAME, revision)
    hub.publish_second_commit()
    hub.requested_paths.clear()
    assert fetch_model(NAME, revision) == expected
    assert hub.requested_paths == []


def test_pinned_revision_is_independent_of_the_main_branch(hub):
    hub.publish_second_commit()
    assert fetch_model(NAME).read_weight("bias") == 2
    assert fetch_model(NAME, FIRST_COMMIT).read_weight("bias") == 1
    hub.stop()
    assert fetch_model(NAME, FIRST_COMMIT).read_weight("bias") == 1


@pytest.mark.parametrize("file_name", ["tokenizer_config.json", "vocab.txt", "model.safetensors"])
@pytest.mark.parametrize("has_listing", [True, False])
def test_incomplete_cache_is_completed(hub, file_name, has_listing):
    snapshot = fetch_model(NAME).directory
    (snapshot / file_name).unlink()
    if not has_listing:
        shutil.rmtree(snapshot.parents[1] / "trees")
    assert (fetch_model(NAME).directory / file_name).read_bytes() == hub.files[file_name]


def test_cache_without_supplementary_files_sends_no_request(hub):
    hub.files["special_tokens_map.json"] = b"{}"
    (fetch_model(NAME).directory / "special_tokens_map.json").unlink()
    hub.requested_paths.clear()
    fetch_model(NAME)
    assert hub.requested_paths == []


def test_shards_are_downloaded(hub):
    del hub.files["model.safetensors"]
    index = {"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}
    hub.files |= {
        "model.safetensors.index.json": json.dumps(index).encode(),
        "1.safetensors": serialize_weights(a=1),
        "2.safetensors": serialize_weights(b=2),
    }
    assert fetch_model(NAME).read_weight("b") == 2


def test_unsupported_architecture_is_refused_before_any_large_download(hub):
    hub.files["config.json"] = b'{"model_type": "gpt2"}'
    with pytest.raises(UserError, match=r"'gpt2'.*BERT, DistilBERT, RoBERTa, XLM-RoBERTa"):
        fetch_model(NAME)
    assert hub.list_requested_files() == {"config.json", "tokenizer_config.json"}


def test_model_without_tokenizer_is_refused_before_any_large_download(hub):
    del hub.files["vocab.txt"]
    with pytest.raises(UserError, match="lacks a tokenizer"):
        fetch_model(NAME)
    assert "model.safetensors" not in hub.list_requested_files()


def test_gated_model_asks_for_a_login(hub):
    hub.is_gated = True
    with pytest.raises(UserError, match=r"is gated.*hf auth login"):
        fetch_model(NAME)


@pytest.mark.parametrize("name", ["owner/private", "./no/such/directory"])
def test_unknown_or_private_model_names_both_remedies(hub, name):
    with pytest.raises(UserError, match="Check the name; for a private model, log in"):
        fetch_model(name)


def test_unknown_revision_is_named(hub):
    with pytest.raises(UserError, match=f"no revision {SECOND_COMMIT}"):
        fetch_model(NAME, SECOND_COMMIT)


def test_unreachable_hub_gives_one_message(hub, capfd):
    hub.stop()
    with pytest.raises(UserError, match=r"\A[^\n]*Check the name and the connection[^\n]*\Z"):
        fetch_model(NAME)
    assert capfd.readouterr().err == ""
