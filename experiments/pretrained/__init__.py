"""Trains and scores the bundled weights."""
