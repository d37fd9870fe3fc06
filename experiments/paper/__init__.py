"""Reproduces both papers' tables and figures: `python -m experiments.paper`."""
