"""Prediction tables, evaluation results and their reports."""
