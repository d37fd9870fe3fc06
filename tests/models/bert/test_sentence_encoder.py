import numpy as np
import torch
import transformers

from keml_tf.models.bert.sentence_encoder import MAX_TOKEN_COUNT, SentenceEncoder

TEXTS = ["oak", "Quantum reservoir computing", "a long definition " * 60, "Café"]


def test_vectors_equal_mean_pooling_in_transformers(tiny_bert):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_bert.directory)
    inputs = tokenizer(
        TEXTS, padding=True, truncation=True, max_length=MAX_TOKEN_COUNT, return_tensors="pt"
    )
    with torch.no_grad():
        states = transformers.AutoModel.from_pretrained(tiny_bert.directory)(**inputs)[0]
    expected = torch.nn.functional.normalize((states * inputs.attention_mask[..., None]).sum(1))
    np.testing.assert_allclose(SentenceEncoder(tiny_bert).embed_texts(TEXTS), expected, atol=1e-5)
