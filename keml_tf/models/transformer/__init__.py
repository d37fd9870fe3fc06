"""The presets `fast`, `small` and `best`: a fine-tuned transformer for pairs or sentences."""
