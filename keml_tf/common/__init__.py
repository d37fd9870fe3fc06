"""Files, progress reporting, the cluster description and the TensorFlow import."""
