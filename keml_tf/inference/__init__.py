"""Prediction, embedding and export with a trained model."""
