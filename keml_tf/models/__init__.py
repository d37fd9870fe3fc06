"""The model families, and the encoder that they share."""
