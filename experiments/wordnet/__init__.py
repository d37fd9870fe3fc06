"""Builds the data that keml_tf embeds from WordNet 3.0."""
