"""Readers, writers, benchmarks and WordNet. Needs no TensorFlow."""
