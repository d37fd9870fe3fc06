import gzip

import numpy as np
import pytest
from sklearn.decomposition import PCA

from keml_tf import UserError
from keml_tf.data import model_files
from keml_tf.models.bert import weights
from keml_tf.models.crcnn import word_vectors

ENTRIES = {"Paris": [1, 1], "paris": [2, 0.5], "Oak": [3, -1], "1984": [4, 0], "été": [5, 1e-3]}
TEXT = "".join(f"{word} {a} {b} \n" for word, (a, b) in ENTRIES.items()).encode()
RECORDS = [word.encode() + b" " + np.array(v, "<f4").tobytes() for word, v in ENTRIES.items()]
FORMS = {
    "glove.txt": TEXT + b". . . 9 9\n",
    "windows.txt": b"\xef\xbb\xbf" + TEXT.replace(b"\n", b"\r\n"),
    "fasttext.vec": b"5 2\n" + TEXT,
    "word2vec.bin": b"5 2\n" + b"\n".join(RECORDS) + b"\n",
    "gensim.bin.gz": gzip.compress(b"5 2\n" + b"".join(RECORDS)),
}


@pytest.mark.parametrize("name", FORMS)
def test_file_formats(name, tmp_path):
    (tmp_path / name).write_bytes(FORMS[name])
    word_vectors.write_file_vectors(tmp_path / name, tmp_path / "run")
    actual = word_vectors.FileVectors(tmp_path / "run")(["paris", "oak", "0000", "été", "unknown"])
    np.testing.assert_allclose(actual, [[2, 0.5], [3, -1], [4, 0], [5, 1e-3], [0, 0]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FORMS["word2vec.bin"][:-5], "vector 5: the file is truncated"),
        (b"6 2\n" + TEXT, "truncated"),
        (TEXT + b"short 1\n", "vector 6: expected a word and 2 numbers"),
        (b"a 1 nan\n", "not finite"),
        ((793712314).to_bytes(4, "little") + b"...", "fastText model"),
        (b"", "no vectors"),
    ],
    ids=range(6),
)
def test_bad_files(content, message, tmp_path):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(UserError, match=message):
        word_vectors.write_file_vectors(tmp_path / "vectors", tmp_path / "run")
    assert not any((tmp_path / "run").iterdir())


def test_default_vectors_are_word_pieces_after_pca(tiny_bert, tmp_path):
    word_vectors.write_piece_vectors(tiny_bert, 10, tmp_path)
    actual = word_vectors.PieceVectors(tmp_path)(["oak", "oaken"])
    table, ids = (
        tiny_bert.read_weight(weights.WORD_TABLE).astype("f8"),
        tiny_bert.read_vocabulary().index,
    )
    means = [table[ids("oak")], table[[ids("oak"), ids("##en")]].mean(axis=0)]
    expected = PCA(10, svd_solver="full").fit(table).transform(means)
    expected *= 4 / np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(np.abs(actual), np.abs(expected), atol=1e-4)  # signs are arbitrary


def test_joined_vectors_weight_both_models_equally(toy_bert, toy_roberta, tmp_path):
    directories = [tmp_path / "bert", tmp_path / "roberta"]
    for model, size, directory in zip((toy_bert, toy_roberta), (4, 6), directories, strict=True):
        word_vectors.write_piece_vectors(model_files.fetch_model(str(model)), size, directory)
    words = ["oak", "oaken", ","]
    expected = np.hstack([word_vectors.PieceVectors(directory)(words) for directory in directories])
    expected *= 4 / np.linalg.norm(expected, axis=1, keepdims=True)
    joined = word_vectors.PieceVectors(*directories)
    assert joined.size == 10
    np.testing.assert_allclose(joined(words), expected, atol=1e-5)
