"""Measures the taxonomy jobs, and fits their default weights."""
