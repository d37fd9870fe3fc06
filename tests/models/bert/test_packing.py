import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keml_tf.models.bert import packing


def build_tokens(lengths):
    ids = np.arange(1, sum(lengths) + 1, dtype="i4")
    return packing.Tokens(ids, ids % 2, ids % 7)


@pytest.mark.parametrize("pack", [packing.pack_sequences, packing.pack_sequences_in_graph])
@given(lengths=st.lists(st.integers(1, 80), min_size=1, max_size=60), is_xla=st.booleans())
def test_packing_keeps_every_token_with_its_sequence(pack, lengths, is_xla):
    tokens = build_tokens(lengths)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KEML_XLA", str(int(is_xla)))
        packed = pack(tokens, np.array(lengths))
    sequence_ids, token_indices = np.array(packed.sequence_ids), np.array(packed.token_indices)
    np.testing.assert_array_equal([np.ravel(f)[token_indices] for f in packed.tokens], tokens)
    expected_ids = np.repeat(np.arange(len(lengths)), lengths)
    np.testing.assert_array_equal(sequence_ids.ravel()[token_indices], expected_ids)
    assert (sequence_ids != packing.PADDING_ID).sum() == sum(lengths)
    for sequence_id in range(len(lengths)):
        assert (sequence_ids == sequence_id).any(axis=1).sum() == 1


@pytest.mark.parametrize(
    ("pack", "max_ratio"), [(packing.pack_sequences, 1.05), (packing.pack_sequences_in_graph, 1.2)]
)
def test_packed_word_pairs_have_little_padding(pack, max_ratio):
    lengths = np.random.default_rng(0).choice([5, 5, 5, 6, 7, 9], 256)
    assert np.size(pack(build_tokens(lengths), lengths).sequence_ids) < max_ratio * lengths.sum()
