"""BERT and its variants: tokenizers, packing, the encoder and its weight files."""
