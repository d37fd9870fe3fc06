import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from experiments import provenance, word_vectors
from keml_tf.data import vector_files


def test_joining_equals_scikit_learns_pca_of_the_common_words(monkeypatch):
    monkeypatch.setattr(word_vectors, "COMMON_WORD_COUNT", 50)
    rng = np.random.default_rng(0)
    sources = [rng.normal(3, 1, (80, 6)), rng.normal(0, 100, (80, 9))]
    concatenated = np.hstack([normalize(source - source[:50].mean(axis=0)) for source in sources])
    expected = 4 * normalize(PCA(5).fit(concatenated[:50]).transform(concatenated))
    joined = word_vectors.join_vectors(sources, size=5)
    np.testing.assert_allclose(joined @ joined.T, expected @ expected.T, atol=1e-9)


def test_training_reads_the_joined_file(monkeypatch, tmp_path):
    words, spacy_vectors = ["oak", "café", "tree"], np.random.default_rng(0).normal(size=(3, 300))
    monkeypatch.setattr(word_vectors, "_load_spacy_vectors", lambda: (words, spacy_vectors))
    monkeypatch.setattr(word_vectors, "LARGE_MODELS", [provenance.TINY_BERT])
    word_vectors.write_joined_vectors(tmp_path / "joined.bin")
    loaded = dict(vector_files.read_word_vectors(tmp_path / "joined.bin"))
    expected = word_vectors.join_vectors(
        [spacy_vectors, word_vectors.load_piece_vectors(provenance.TINY_BERT)(words)]
    )
    assert list(loaded) == words
    np.testing.assert_allclose(list(loaded.values()), expected, atol=1e-5)
