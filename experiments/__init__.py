"""Scripts that make the embedded data and the published figures."""
