import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import torch
import transformers

from keml_tf.models.bert import templates, weights
from keml_tf.models.bert.term_classifier import TermClassifier

PAIRS = pd.DataFrame(
    [("oak", "tree"), ("ice cream", "unbelievably cold dessert"), ("x " * 20, "y " * 20)] * 9,
    columns=["x", "y"],
)


def compute_reference_terms(tokenizer, reference, x, y, mode):
    """Runs one complete sequence in transformers, with an explicit mask and explicit positions."""
    x_count, y_count = (len(tokenizer.tokenize(term)) for term in (x, y))
    ids = tokenizer(f"{x} and {y}", return_tensors="pt").input_ids
    x_positions = np.maximum(1, np.arange(17 - x_count, 17))
    positions = torch.tensor([[0, *x_positions, 17, *range(18, 18 + y_count), 34]])
    is_constant = torch.zeros(ids.shape[1], dtype=torch.bool)
    is_constant[[0, -1, x_count + 1] if mode == "all" else [0, -1]] = True
    bias = torch.where(is_constant[:, None] & ~is_constant[None], -1e9, 0.0)[None, None]
    with torch.no_grad():
        states = reference(ids, bias, position_ids=positions).last_hidden_state[0].numpy()
    return states[1 : x_count + 1].mean(axis=0), states[x_count + 2 : -1].mean(axis=0)


@pytest.mark.parametrize(("mode", "dynamic_count"), [("all", 2), ("ends", 3)])
def test_shared_tokens_equal_a_masked_reference(mode, dynamic_count, tiny_bert):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_bert.directory)
    reference = transformers.AutoModel.from_pretrained(tiny_bert.directory)
    expected = [compute_reference_terms(tokenizer, reference, *p, mode) for p in PAIRS.to_numpy()]

    preprocessor = templates.build_preprocessor(tiny_bert, "{x} and {y}", constant_tokens=mode)
    examples = preprocessor.tokenize_examples(PAIRS)
    assert examples.lengths[0] == dynamic_count
    encoder = weights.load_encoder(tiny_bert, token_ids=examples.compact_token_ids())
    actual = TermClassifier(encoder, 2)(examples.build_batch(np.arange(len(PAIRS)))).terms
    np.testing.assert_allclose(actual, expected, atol=1e-4)

    batch = preprocessor.build_batch_in_graph(*(tf.constant(list(PAIRS[side])) for side in "xy"))
    exported = TermClassifier(weights.load_encoder(tiny_bert), 2)(batch).terms
    np.testing.assert_allclose(exported, expected, atol=1e-4)
