"""Devices, tracing, batched inference, seeding and weight files."""
