import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keml_tf.data import normalization, splitting
from tests import samples

rows = st.tuples(st.sampled_from("abcdefgA"), st.sampled_from("abcdefgB"), st.sampled_from("pqr"))
tables = st.lists(rows, min_size=1, max_size=60).map(
    lambda examples: pd.DataFrame(examples, columns=["x", "y", "label"])
)


def get_letter_sets(table):
    return {frozenset((x + y).lower()) for x, y in zip(table.x, table.y, strict=True)}


@given(tables)
def test_pair_split_is_a_partition_without_shared_pairs(table):
    remaining, held_out = splitting.split_examples(table, 0.3, np.random.default_rng(0))
    assert set(remaining.label) == set(table.label)
    assert get_letter_sets(remaining).isdisjoint(get_letter_sets(held_out))
    assert sorted([*remaining.index, *held_out.index]) == list(table.index)


@given(tables)
def test_word_split_shares_no_word_and_keeps_every_label(table):
    remaining, held_out = splitting.split_by_word(table, 0.3, np.random.default_rng(0))
    assert set(remaining.label) == set(table.label)
    assert (
        set().union(*get_letter_sets(remaining)).isdisjoint(set().union(*get_letter_sets(held_out)))
    )


def test_word_split_is_linear_when_all_rows_share_a_word():
    class CountingLabel(str):
        hash_count = 0

        def __hash__(self):
            CountingLabel.hash_count += 1
            return super().__hash__()

    examples = [(f"w{index}", "hub", CountingLabel("p")) for index in range(500)]
    table = pd.DataFrame(examples, columns=["x", "y", "label"], dtype=object)
    splitting.split_by_word(table, 0.1, np.random.default_rng(0))
    assert len(table) <= CountingLabel.hash_count < 100 * len(table)


def test_folds_are_even_and_stratified():
    table = samples.build_toy_sentences()
    folds = splitting.assign_folds(table, 4, np.random.default_rng(0))
    assert set(pd.crosstab(folds, table.label).to_numpy().ravel()) == {10, 11}


@pytest.mark.parametrize(
    "spelling",
    [
        "Café_Table",
        "cafe\u0301 table",
        " café\u00a0 table",
        "café table-n",
        "café_table.n.01",
        "café table_NOUN",
    ],
)
def test_spellings_of_a_term_share_a_key(spelling):
    assert normalization.get_term_key(spelling) == "café table"


@pytest.mark.parametrize("term", ["x-ray", "-n", "model t", "and/or", "cafe"])
def test_term_key_keeps_other_suffixes(term):
    assert normalization.get_term_key(term) == term


def test_spellings_of_a_sentence_share_a_key():
    texts = [
        "<e1>Zoë</e1> left <e2>Oslo</e2>.",
        "<e2>zoe\u0308</e2>  left <e1>Oslo</e1> .",
        "Zoë left.",
    ]
    first, second, other = normalization.get_example_keys(pd.DataFrame({"text": texts}))
    assert first == second
    assert first != other
