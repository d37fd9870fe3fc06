"""Pads arrays to powers of two where XLA is enabled, so that it has few shapes to compile."""

import numpy as np

from keml_tf.runtime import hardware


def get_padded_size(size: int) -> int:
    """Returns the length of an axis that holds `size` entries."""
    return 1 << (size - 1).bit_length() if hardware.is_xla_enabled() else size


def pad_array(values: np.ndarray, fill_value: int) -> np.ndarray:
    """Appends `fill_value` to a 1-D array up to its padded size, which is at least 1."""
    padding_count = get_padded_size(max(1, len(values))) - len(values)
    return np.append(values, np.full(padding_count, fill_value, values.dtype))
