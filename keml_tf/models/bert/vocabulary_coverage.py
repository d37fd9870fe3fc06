"""Rejects training data in a script that the model's vocabulary does not cover."""

import pandas as pd

from keml_tf.errors import UserError
from keml_tf.models.bert.tokenizer import Tokenizer

MAX_UNKNOWN_FRACTION = 0.3
_SAMPLE_SIZE = 2000


def check_vocabulary_coverage(tokenizer: Tokenizer, examples: pd.DataFrame) -> None:
    """Raises UserError if over `MAX_UNKNOWN_FRACTION` of the tokens are unknown, non-ASCII text."""
    sample = examples.iloc[:: max(1, len(examples) // _SAMPLE_SIZE)]
    columns = ["x", "y"] if "x" in sample and "y" in sample else ["text"]
    strings = sample[columns].to_numpy().ravel().tolist()
    token_ids = tokenizer(strings)
    unknown_count = sum(
        ids.count(tokenizer.unknown_id)
        for string, ids in zip(strings, token_ids, strict=True)
        if not string.isascii()
    )
    unknown_fraction = unknown_count / sum(len(ids) for ids in token_ids)
    if unknown_fraction > MAX_UNKNOWN_FRACTION:
        raise UserError(
            f"{unknown_fraction:.0%} of the training set's tokens are not in the model's "
            "vocabulary. Give --language, or a multilingual model as --bert."
        )
