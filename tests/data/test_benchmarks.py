import hashlib
import http.server
import threading

import pytest

from keml_tf import UserError
from keml_tf.config import DataSettings
from keml_tf.data import benchmarks, datasets, relation_matching

CONTENT = b"oak\ttree\thyper\n"


@pytest.fixture
def local_benchmark(monkeypatch):
    """A benchmark named `local` on a loopback server, and the requests that it got."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        body, status = CONTENT, 200

        def do_GET(self):
            requests.append(self.path)
            self.send_response(self.status)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(self.body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/train.tsv"
        download = benchmarks.Download(url, hashlib.sha256(CONTENT).hexdigest())
        monkeypatch.setitem(
            benchmarks.BENCHMARKS, "local", benchmarks.Benchmark({"train": download}, {})
        )
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield Handler, requests
        server.shutdown()


def test_file_is_downloaded_once(local_benchmark, tmp_path):
    for _ in range(2):
        assert benchmarks.fetch_benchmark("local", tmp_path)["train"].read_bytes() == CONTENT
    assert local_benchmark[1] == ["/train.tsv"]


@pytest.mark.parametrize(
    ("body", "status"), [(CONTENT[:5], 200), (CONTENT.upper(), 200), (CONTENT, 404)]
)
def test_failed_download_leaves_no_file(body, status, local_benchmark, tmp_path):
    local_benchmark[0].body, local_benchmark[0].status = body, status
    with pytest.raises(UserError, match=r"train\.tsv is missing, and downloading"):
        benchmarks.fetch_benchmark("local", tmp_path)
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


def test_edited_file_is_refused_and_kept(local_benchmark, tmp_path):
    path = benchmarks.fetch_benchmark("local", tmp_path)["train"]
    path.write_text("mine")
    with pytest.raises(UserError, match="differs from the published"):
        benchmarks.fetch_benchmark("local", tmp_path)
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "sizes", "none_label"),
    [
        ("khn", [40256, 2876, 14377], "false"),
        ("bless", [18582, 1327, 6637], "random"),
        ("root09", [8933, 638, 3191], "RANDOM"),
        ("evalution", [5160, 372, 1846], None),
        ("cogalex", [2443, 611, 4260], "RANDOM"),
        ("semeval", [7200, 800, 2717], "Other"),
        ("cogalex6-en", [5210, 1736, 1738], "RANDOM"),
        ("cogalex6-de", [4882, 1627, 1628], "RANDOM"),
        ("cogalex6-zh", [2514, 838, 838], "RANDOM"),
        ("cogalex6-it", [12606, 4201, 1007], "RANDOM"),
    ],
)
def test_benchmarks_have_their_published_sizes(name, sizes, none_label, data_dir):
    dataset = datasets.load_dataset(name, DataSettings(), data_dir)
    split_sizes = [len(split) for split in dataset.splits.values()]
    assert split_sizes == pytest.approx(sizes, abs=2)  # a split is rounded for each label
    assert (sum(split_sizes), split_sizes[2], dataset.none_label) == (
        sum(sizes),
        sizes[2],
        none_label,
    )


@pytest.mark.parametrize(
    ("name", "split", "checksum_prefixes"),
    [
        ("cogalex", "pair", ["f238a087", "5df78b54", "d471c678"]),
        ("cogalex", "word", ["b976a838", "4a04df1b", "d471c678"]),
        ("semeval", "pair", ["75da8868", "ee1e6aa7", "97c8b354"]),
    ],
)
def test_benchmark_splits_are_stable(name, split, checksum_prefixes, data_dir):
    checksums = datasets.load_dataset(name, DataSettings(split=split), data_dir).compute_checksums()
    assert [checksum[:8] for checksum in checksums.values()] == checksum_prefixes


def test_cogalex6_hypernym_direction_agrees_with_wordnet(data_dir):
    dataset = datasets.load_dataset("cogalex6-en", DataSettings(), data_dir)
    # Named after the opposite direction, so that only the rows can make it a hypernym.
    renamed = dataset.train.replace({"label": {"HYP": "narrower"}})
    assert (
        relation_matching.match_relations(renamed)["narrower"] == dataset.match_relations()["HYP"]
    )
